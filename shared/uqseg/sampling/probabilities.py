"""Class probabilities while sampling. Two classes travel as one channel, the foreground's, which halves the work."""

import torch
from torch import Tensor


def from_logits(logits: Tensor) -> Tensor:
    """Of (batch, classes, ...). A single channel is the foreground's logit minus the background's."""
    if logits.shape[1] > 2:
        # Softmax over a few channels is slow while they are the innermost axis.
        return logits.contiguous().float().softmax(1)
    return (logits.float() if logits.shape[1] == 1 else logits.float().diff(dim=1)).sigmoid()


def every_class(probabilities: Tensor) -> Tensor:
    """Of (channels, ...), with the background first."""
    return torch.cat([1 - probabilities, probabilities]) if len(probabilities) == 1 else probabilities


def class_count(probabilities: Tensor) -> int:
    return max(len(probabilities), 2)


def foreground(probabilities: Tensor) -> Tensor:
    """The probability of any class but the background, from (batch, channels, ...) to (batch, ...)."""
    return probabilities[:, 0] if probabilities.shape[1] == 1 else 1 - probabilities[:, 0]
