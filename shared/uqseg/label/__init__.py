"""MONAI Label. `convert`, `launch`, `predictions` and `reply` load without it."""
