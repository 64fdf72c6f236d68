"""Test-time augmentation of B-scans, and its inverter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Rotation:
    """Mirrors B-scans laterally, rotates them onto a canvas that holds all of them, and adds noise.

    Args:
        noise: the limit of the uniform noise, where 1 is the range to which the scan was scaled.
    """

    degrees: float
    mirrored: bool = False
    noise: float = 0.0
    takes_any_size = True

    def apply(self, batch: Tensor, size_multiple: int = 1) -> Tensor:
        matrix = self._matrix()
        width, depth = np.abs(matrix) @ np.array(batch.shape[:1:-1])
        canvas = [math.ceil(round(side, 6) / size_multiple) * size_multiple for side in (depth, width)]
        turned = _resample(batch, matrix.T, canvas)
        return turned.add_(torch.empty_like(turned).uniform_(-self.noise, self.noise))

    def invert(self, probabilities: Tensor, shape: Sequence[int]) -> Tensor:
        """Turn the canvas back and crop it. The noise is not undone."""
        return _resample(probabilities, self._matrix(), shape)

    def _matrix(self) -> np.ndarray:
        """From a B-scan's (lateral, depth) in pixels from its centre to the canvas's. Its transpose is its inverse."""
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cos, -sin], [sin, cos]]) * [-1 if self.mirrored else 1, 1]


def _resample(batch: Tensor, to_source: np.ndarray, shape: Sequence[int]) -> Tensor:
    # No matrix product here: autocast would round the positions to half precision.
    y, x = (torch.arange(side, device=batch.device) - (side - 1) / 2 for side in shape)
    steps = batch.new_tensor(to_source.T * 2 / np.array(batch.shape[:1:-1]), dtype=torch.float32)
    grid = (x[None, :, None] * steps[0] + y[:, None, None] * steps[1]).expand(len(batch), -1, -1, -1)
    # Beyond the edge lie zeros, as in training; but only from two pixels out, or they would blur into the border.
    near = (grid[:1].abs() <= 1 + 4 / grid.new_tensor(batch.shape[:1:-1])).all(-1)
    return grid_sample(batch, grid, padding_mode="border", align_corners=False).mul_(near)


def rotations(samples: int, degrees: float, noise: float) -> list[Rotation]:
    """Angles spread evenly from `-degrees` to `degrees`, every third one mirrored.

    Opposite angles follow each other, and their sizes come in golden-ratio order, so every prefix is balanced.
    """
    pairs = samples // 2
    sizes = np.linspace(-degrees, degrees, samples)[samples - pairs :]
    order = np.argsort(np.argsort((0.3 + _GOLDEN * np.arange(pairs)) % 1))
    angles = [0.0] * (samples % 2) + [sign * float(size) for size in sizes[order] for sign in (1, -1)]
    return [Rotation(angle, index % 3 == 2, noise) for index, angle in enumerate(angles)]
