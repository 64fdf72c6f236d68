"""Test-time augmentation of B-scans, and its inverter."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from uqseg.sampling.parts import Box, Part, grown, whole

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

    @property
    def strength(self) -> float:
        """The angle by which the retina tilts, which mirroring reverses. Most are not mirrored, so those go first."""
        return -0.99 * self.degrees if self.mirrored else self.degrees

    def apply(self, batch: Tensor, size_multiple: int = 1) -> Tensor:
        return self.apply_to_part(batch, size_multiple, None)[0]

    def invert(self, probabilities: Tensor, shape: Sequence[int]) -> Tensor:
        """Turn the canvas back and crop it. The noise is not undone."""
        canvas = probabilities.shape[2:]
        return _resample(probabilities, canvas, whole(canvas), self._matrix(), shape, whole(shape))

    def apply_to_part(
        self, batch: Tensor, size_multiple: int, part: Part | None
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        matrix, grid = self._matrix(), batch.shape[2:]
        extent = np.abs(matrix) @ np.array(grid[::-1])
        canvas = [math.ceil(round(side, 6) / size_multiple) * size_multiple for side in extent[::-1]]
        rows, wanted, seen = list(range(len(batch))), whole(grid), whole(canvas)
        if part:
            rows, wanted = part.rows, part.box
            outline = part.outline + 0.5 - np.divide(grid, 2)
            turned = (outline[:, ::-1] @ matrix.T)[:, ::-1] + np.divide(canvas, 2)
            around = tuple(slice(math.floor(sides.min()), math.ceil(sides.max())) for sides in turned.T)
            seen = grown(around, canvas, part.margin, size_multiple)
        noise = batch.new_empty(*batch.shape[:2], *canvas).uniform_(-self.noise, self.noise)
        changed = _resample(batch[rows], grid, whole(grid), matrix.T, canvas, seen)
        invert = partial(_resample, source=canvas, held=seen, to_source=matrix, target=grid, wanted=wanted)
        return changed.add_(noise[:, :, seen[0], seen[1]][rows]), invert

    def _matrix(self) -> np.ndarray:
        """From a B-scan's (lateral, depth) in pixels from its centre to the canvas's. Its transpose is its inverse."""
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cos, -sin], [sin, cos]]) * [-1 if self.mirrored else 1, 1]


def _resample(
    batch: Tensor, source: Sequence[int], held: Box, to_source: np.ndarray, target: Sequence[int], wanted: Box
) -> Tensor:
    """From the box `held` of one grid to the box `wanted` of another. Their centres coincide."""
    y, x = (
        torch.arange(box.start, box.stop, device=batch.device) - (side - 1) / 2
        for box, side in zip(wanted, target, strict=True)
    )
    positions, near = [], torch.ones((), dtype=torch.bool, device=batch.device)
    for (by_x, by_y), side, box in zip(to_source.tolist(), source[::-1], held[::-1], strict=True):
        # No matrix product here: autocast would round the positions to half precision.
        size = box.stop - box.start
        positions.append((2 * by_x * x + (side - box.start - box.stop)) / size + 2 * by_y / size * y[:, None])
        # Beyond the edge lie zeros, as in training; but only from two pixels out, or they would blur into the border.
        near = near & (positions[-1].abs() <= 1 + 4 / size)
    grid = torch.stack(positions, -1).expand(len(batch), -1, -1, -1)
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
