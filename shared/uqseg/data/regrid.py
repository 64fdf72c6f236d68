"""Between a scan's own grid and the network's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .classes import values_in

_VOXELS_AT_ONCE = 1 << 21
_BLOCK = 32


@dataclass(frozen=True)
class Regrid:
    """Reorders, mirrors and resizes the axes. The field of view stays, so the way back is exact.

    Attributes:
        axes: the scan's axis that each of the network's axes runs along.
        mirrored: the network's axes that run against the scan's.
        scan_shape, network_shape: each in its own axis order.
    """

    axes: tuple[int, ...]
    mirrored: tuple[int, ...]
    scan_shape: tuple[int, ...]
    network_shape: tuple[int, ...]

    def turn(self, voxels: np.ndarray) -> np.ndarray:
        """A view of a scan's voxels in the network's axis order, at their own size."""
        return np.flip(voxels.transpose(self.axes), self.mirrored)

    def turn_back(self, voxels: np.ndarray) -> np.ndarray:
        return np.flip(voxels, self.mirrored).transpose(np.argsort(self.axes))

    @property
    def turned_shape(self) -> tuple[int, ...]:
        return tuple(self.scan_shape[axis] for axis in self.axes)

    def index_to_turned(self, voxel: Sequence[int]) -> list[int]:
        return self._mirror([voxel[axis] for axis in self.axes])

    def index_to_scan(self, turned: Sequence[int]) -> list[int]:
        mirrored = self._mirror(turned)
        return [mirrored[axis] for axis in np.argsort(self.axes)]

    def _mirror(self, turned: Sequence[int]) -> list[int]:
        return [self.turned_shape[axis] - 1 - at if axis in self.mirrored else at for axis, at in enumerate(turned)]

    def image_to_network(self, voxels: np.ndarray) -> Tensor:
        return resize(torch.from_numpy(in_c_order(self.turn(voxels), np.float32)), self.network_shape)

    def label_to_network(self, label: np.ndarray) -> np.ndarray:
        if self.turned_shape == self.network_shape:
            return self.turn(label).copy()
        values = np.array([0, *values_in(label)], np.uint8)
        # Nearest-neighbour sampling would shift thin structures, so each voxel takes the class that fills most of it.
        return values[most_probable(self.image_to_network(label == value) for value in values).numpy()]

    def map_to_scan(self, values: Tensor) -> np.ndarray:
        return self.turn_back(resize(values, self.turned_shape).cpu().numpy())

    def mask_to_scan(self, probabilities: Tensor) -> np.ndarray:
        """The most probable channel at each of the scan's voxels."""
        winners = probabilities.new_zeros(self.turned_shape, dtype=torch.uint8)
        # Where the first axis keeps its size, a few slices at a time stay in the cache.
        step = max(_VOXELS_AT_ONCE // winners[0].numel(), 1) if len(winners) == probabilities.shape[1] else 1 << 30
        for slab, part in zip(winners.split(step), probabilities.split(step, 1), strict=True):
            if part[0].min() <= 0.5:
                slab.copy_(most_probable(resize(channel, slab.shape) for channel in part))
        return self.turn_back(winners.cpu().numpy())


def in_c_order(volume: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A copy of a 3D array. In blocks that fit the cache, a transposed one takes a fraction of the time."""
    if abs(volume.strides[2]) == volume.itemsize:
        return np.array(volume, dtype, order="C")
    copy = np.empty(volume.shape, dtype or volume.dtype)
    for corner in product(*(range(0, side, _BLOCK) for side in volume.shape)):
        block = tuple(slice(start, start + _BLOCK) for start in corner)
        copy[block] = volume[block].copy("K")
    return copy


def resize(volume: Tensor, shape: Sequence[int]) -> Tensor:
    """Resize a 3D tensor linearly, averaging where it shrinks. torch can do that for only two axes at a time."""

    def resize_planes(planes: Tensor, size: tuple[int, int]) -> Tensor:
        if planes.shape[1:] == size:
            return planes
        shrinks = planes.shape[1] > size[0] or planes.shape[2] > size[1]
        return interpolate(planes[:, None], size, mode="bilinear", antialias=shrinks)[:, 0]

    volume = resize_planes(volume, (shape[1], shape[2]))
    return resize_planes(volume.flatten(1)[None], (shape[0], shape[1] * shape[2])).reshape(*shape)


def most_probable(channels: Iterable[Tensor]) -> Tensor:
    """`argmax` over channels as uint8, holding one at a time; it is also much faster than torch's on a CPU."""
    remaining = iter(channels)
    best = next(remaining)
    winner = torch.zeros_like(best, dtype=torch.uint8)
    for index, channel in enumerate(remaining, 1):
        winner = torch.maximum(winner, (channel > best).view(torch.uint8) * index)
        best = torch.maximum(best, channel)
    return winner
