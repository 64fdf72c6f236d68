"""The default learning rate schedule."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def warm_cosine(optimizer: Optimizer, epochs: int, steps_per_epoch: int) -> LambdaLR:
    """Rises over the first 5% of the steps, then falls to zero along a cosine. Step it after every batch."""
    steps = epochs * steps_per_epoch
    warm_up = math.ceil(0.05 * steps)
    return LambdaLR(optimizer, lambda step: min((step + 1) / warm_up, (1 + math.cos(math.pi * step / steps)) / 2))
