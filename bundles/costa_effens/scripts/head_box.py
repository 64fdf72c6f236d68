"""Where an angiogram holds more than air."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, max_pool3d

_BLOCK = 4
_MARGIN = 8
_DARKEST_SHARE = 0.05
_BRIGHTEST_AIR = 0.15
_LEAST_ROUGHNESS = 0.35  # The spread of magnitude noise is 0.52 of its mean, and that of tissue far less.
_DEVIATIONS = 8


@dataclass(frozen=True)
class HeadBox:
    """The box around every block of voxels that the air's noise cannot explain. A scan without air stays whole.

    Args:
        least: the box's smallest size. Instance norm needs windows as large as those that it was trained on.
    """

    least: Sequence[int]

    def __call__(self, image: Tensor) -> tuple[slice, ...]:
        """Of an image (1, x, y, z) that is scaled from 0 to about 1."""
        if min(image.shape[1:]) < _BLOCK:
            return ()
        means, squares, peaks = torch.cat([_blocks(slab) for slab in image.split(8 * _BLOCK, 1)], 1)
        darkest = means <= means.flatten().kthvalue(max(int(_DARKEST_SHARE * means.numel()), 1)).values
        level = means[darkest].mean()
        spread = (squares[darkest].mean() - level.square()).clamp_min(0).sqrt()
        if level > _BRIGHTEST_AIR or spread < _LEAST_ROUGHNESS * level:
            return ()
        held = (peaks > level + _DEVIATIONS * spread) | (means > level + _DEVIATIONS * spread / _BLOCK**1.5)
        if not held.any():
            return ()
        return tuple(
            _span(held.movedim(axis, 0).flatten(1).any(1), side, least)
            for axis, (side, least) in enumerate(zip(image.shape[1:], self.least, strict=True))
        )


def _blocks(slab: Tensor) -> Tensor:
    """Each block's mean, mean square and maximum."""
    size = [min(side, _BLOCK) for side in slab.shape[1:]]
    means = [avg_pool3d(values, size, ceil_mode=True) for values in (slab, slab.square())]
    return torch.cat([*means, max_pool3d(slab, size, ceil_mode=True)])


def _span(held: Tensor, side: int, least: int) -> slice:
    blocks = held.nonzero()[:, 0].tolist()
    start, stop = max(blocks[0] * _BLOCK - _MARGIN, 0), min((blocks[-1] + 1) * _BLOCK + _MARGIN, side)
    size = min(max(stop - start, least), side)
    start = min(max((start + stop - size) // 2, 0), side - size)
    return slice(start, start + size)
