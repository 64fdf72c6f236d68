"""Keeping voxels without a label out of any loss."""

from collections.abc import Callable

from torch import Tensor

from ..data.classes import UNLABELLED


class LabelledOnly:
    """Where a batch has unlabelled voxels, the loss gets the others as one column, (1, channels, voxels, 1, ...)."""

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.loss = loss

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        labelled = target[:, 0] != UNLABELLED
        if labelled.all():
            return self.loss(output, target)
        if not labelled.any():
            return output.float().mean() * 0
        column = (1, -1, int(labelled.sum()), *[1] * (output.ndim - 3))
        return self.loss(*(values.movedim(1, 0)[:, labelled].reshape(column) for values in (output, target)))
