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
        # Two growing blocks, since small arrays kept from each of a scan's many windows would fragment the heap.
        self._added = bytearray(), bytearray()

    def add(self, box: tuple[slice, ...], shape: Sequence[int], packed: Tensor) -> None:
        """Take a tile's bits (slices or 1, classes, bytes, voxels)."""
        piece, voxel = torch.nonzero(packed.flatten(1, 2).amax(1), as_tuple=True)
        place = np.unravel_index((piece * packed.shape[-1] + voxel).cpu().numpy(), shape)
        corner = [side.start for side in box] + [0] * (len(shape) - len(box))
        self._added[0].extend(np.ravel_multi_index(tuple(map(np.add, place, corner)), self.grid).tobytes())
        self._added[1].extend(packed[piece, :, :, voxel].cpu().numpy().tobytes())
        self._layout = packed.shape[1:3]

    def finish(self) -> "Votes":
        voxels = np.frombuffer(self._added[0], np.intp)
        bits, order = np.frombuffer(self._added[1], np.uint8).reshape(-1, *self._layout), voxels.argsort(kind="stable")
        # A last entry without votes stands for all the voxels that are not listed.
        self._voxels = np.append(voxels[order], np.iinfo(np.intp).max)
        self._bits = np.concatenate([bits[order], np.zeros((1, *self._layout), np.uint8)])
        self._added = bytearray(), bytearray()
        return self

    def for_class(self, voxels: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(voxels, samples): 1 where the sample gives that voxel, a flat index, to that voxel's channel."""
        rows = np.searchsorted(self._voxels, voxels)
        rows[self._voxels[rows] != voxels] = -1
        return np.unpackbits(self._bits[rows, channels - 1], axis=1, count=self.samples, bitorder="little")
