"""From a network to a mean prediction and its uncertainty."""
