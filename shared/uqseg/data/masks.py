"""Growing a mask, on any device."""

from collections.abc import Sequence

from torch import Tensor


def dilated(mask: Tensor, reach: Sequence[int]) -> Tensor:
    """By so many voxels along each axis. On a CPU, shifts that double are far faster than max-pooling."""
    for axis, wanted in enumerate(reach):
        side, done = mask.shape[axis], 0
        while (step := min(done + 1, wanted - done, side - 1)) > 0:
            grown = mask.clone()
            grown.narrow(axis, step, side - step).bitwise_or_(mask.narrow(axis, 0, side - step))
            grown.narrow(axis, 0, side - step).bitwise_or_(mask.narrow(axis, step, side - step))
            mask, done = grown, done + step
    return mask
