"""Which samples gave each voxel to which class."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Votes:
    """One bit for each sample and class, kept only for the voxels that some sample gives to the foreground."""

    def __init__(self, grid: Sequence[int], samples: int) -> None:
        self.grid = tuple(grid)
        self.samples = samples
        self._voxels: list[np.ndarray] = []
        self._bits: list[np.ndarray] = []

    def add(self, box: tuple[slice, ...], shape: Sequence[int], packed: Tensor) -> None:
        """Take a tile's bits (slices or 1, classes, bytes, voxels)."""
        piece, voxel = torch.nonzero(packed.flatten(1, 2).amax(1), as_tuple=True)
        self._bits.append(packed[piece, :, :, voxel].cpu().numpy())
        place = np.unravel_index((piece * packed.shape[-1] + voxel).cpu().numpy(), shape)
        corner = [side.start for side in box] + [0] * (len(shape) - len(box))
        self._voxels.append(np.ravel_multi_index(tuple(map(np.add, place, corner)), self.grid))

    def finish(self) -> "Votes":
        voxels, bits = np.concatenate(self._voxels), np.concatenate(self._bits)
        order = np.argsort(voxels, kind="stable")
        # A last entry without votes stands for all the voxels that are not listed.
        self._voxels = [np.append(voxels[order], np.iinfo(np.int64).max)]
        self._bits = [np.concatenate([bits[order], np.zeros((1, *bits.shape[1:]), np.uint8)])]
        return self

    def for_class(self, voxels: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(voxels, samples): 1 where the sample gives that voxel, a flat index, to that voxel's channel."""
        (listed,), (bits,) = self._voxels, self._bits
        rows = np.searchsorted(listed, voxels)
        rows[listed[rows] != voxels] = -1
        return np.unpackbits(bits[rows, channels - 1], axis=1, count=self.samples, bitorder="little")
