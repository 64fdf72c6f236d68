"""How good a mask and its uncertainty are, against a label."""
