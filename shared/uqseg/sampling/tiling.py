"""Cutting a volume into pieces that a network can take, and putting each sample's pieces together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..options import as_flag


@dataclass(frozen=True)
class Tile:
    """
    Attributes:
        batch: the network's input.
        box: the voxels that no later tile covers.
        finish: from a sample's index and the network's probabilities to that sample's final (classes, *box).
        sliced: whether the batch holds whole slices, which `finish` only stacks.
    """

    batch: Tensor
    box: tuple[slice, ...]
    finish: Callable[[int, Tensor], Tensor]
    sliced: bool = False


class Tiling(Protocol):
    def count(self, image: Tensor) -> int: ...

    def tiles(self, image: Tensor) -> Iterator[Tile]:
        """Cut an image (channels, *shape) into tiles whose boxes hold each voxel once."""
        ...


class Slices:
    """Batches of slices along the first axis, for a 2D network.

    A batch fills a GPU, while a CPU is fastest when it fits the cache.
    """

    def _starts(self, image: Tensor) -> range:
        pixels = 1 << 21 if image.is_cuda else 1 << 17
        return range(0, image.shape[1], max(pixels // math.prod(image.shape[2:]), 1))

    def count(self, image: Tensor) -> int:
        return len(self._starts(image))

    def tiles(self, image: Tensor) -> Iterator[Tile]:
        starts = self._starts(image)
        for start in starts:
            rows = slice(start, start + starts.step)
            yield Tile(image[:, rows].transpose(0, 1), (rows,), lambda _, output: output.transpose(0, 1), sliced=True)


class _Axis:
    """The windows along one axis, evenly spread, with Gaussian weights that add up to 1 at every voxel."""

    def __init__(self, length: int, window: int, overlap: float) -> None:
        self.size = min(window, length)
        steps = math.ceil((length - self.size) / max(int(self.size * (1 - overlap)), 1))
        self.starts = [round(step * (length - self.size) / max(steps, 1)) for step in range(steps + 1)]
        self.finished = [*self.starts[1:], length]
        # Sigma is an eighth of the window, as in MONAI and nnU-Net.
        bell = torch.exp(-0.5 * ((torch.arange(self.size) - (self.size - 1) / 2) / (self.size / 8)) ** 2)
        total = torch.zeros(length)
        for start in self.starts:
            total[start : start + self.size] += bell
        self.weights = torch.stack([bell / total[start : start + self.size] for start in self.starts])


class Windows:
    """Overlapping windows with Gaussian blending, or the whole volume as one window.

    Each sample is blended before it is measured. The weights factor by axis, so a window passes what it shares
    with its next neighbour on each axis to that neighbour, and the rest of it is final. Only those shared strips
    are held for each sample.

    Args:
        size: the window, which is best the training patch, since instance norm depends on it.
        size_multiple: the network's input is padded with zeros to a multiple of this.
        stretch: an axis up to this many windows long is taken whole, where two windows would be nearly the same.
    """

    def __init__(
        self,
        size: Sequence[int],
        *,
        overlap: float = 0.25,
        size_multiple: int = 1,
        whole_volume: Any = False,
        stretch: float = 1.0,
    ) -> None:
        self.size = size
        self.overlap = overlap
        self.size_multiple = size_multiple
        self.whole_volume = as_flag(whole_volume)
        self.stretch = stretch

    def _axes(self, shape: Sequence[int]) -> list[_Axis]:
        pairs = zip(shape, self.size, strict=True)
        size = [length if self.whole_volume or length <= self.stretch * side else side for length, side in pairs]
        return [_Axis(length, window, self.overlap) for length, window in zip(shape, size, strict=True)]

    def count(self, image: Tensor) -> int:
        return math.prod(len(axis.starts) for axis in self._axes(image.shape[1:]))

    def tiles(self, image: Tensor) -> Iterator[Tile]:
        axes = self._axes(image.shape[1:])
        for axis in axes:
            axis.weights = axis.weights.to(image.device)
        mirrored, zeros = [], []
        for axis, side in reversed(list(zip(axes, self.size, strict=True))):
            missing = max(math.ceil(axis.size / self.size_multiple), 2) * self.size_multiple - axis.size
            # A stretched window stands for windows without padding, and zeros would shift its instance norm.
            stretched = not self.whole_volume and missing < side < axis.size
            mirrored += [0, missing * stretched]
            zeros += [0, missing * (not stretched)]
        strips: dict[tuple[int, ...], Tensor] = {}
        for position in product(*(range(len(axis.starts)) for axis in axes)):
            placed = list(zip(axes, position, strict=True))
            window = [slice(axis.starts[step], axis.starts[step] + axis.size) for axis, step in placed]
            box = tuple(slice(axis.starts[step], axis.finished[step]) for axis, step in placed)
            batch = pad(pad(image[(None, slice(None), *window)], mirrored, "reflect"), zeros)
            yield Tile(batch, box, partial(_blend, axes, position, strips))


def _blend(
    axes: Sequence[_Axis], position: tuple[int, ...], strips: dict[tuple[int, ...], Tensor], sample: int, output: Tensor
) -> Tensor:
    piece = output[0][(slice(None), *(slice(axis.size) for axis in axes))]
    for index in reversed(range(len(axes))):
        axis, step, dim = axes[index], position[index], index + 1
        if len(axis.starts) == 1:
            continue
        piece = piece * axis.weights[step].view(-1, *[1] * (len(axes) - dim))
        key = (sample, index, *position[dim:])
        if step > 0:
            strip = strips.pop(key)
            piece.narrow(dim, 0, strip.shape[dim]).add_(strip)
        if step + 1 < len(axis.starts):
            final = axis.finished[step] - axis.starts[step]
            piece, shared = piece.split([final, axis.size - final], dim)
            strips[key] = shared.clone()
    return piece
