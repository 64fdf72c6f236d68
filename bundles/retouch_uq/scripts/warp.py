"""Geometric augmentation of B-scans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from uqseg.training.augment import sometimes, uniform


@dataclass
class Warp:
    """Rotates and zooms each patch about its centre, and crops it to `size` (depth, lateral).

    Args:
        degrees: the largest rotation, applied with probability `prob`.
        zoom: each axis is enlarged or shrunk by up to this factor.
    """

    size: Sequence[int]
    degrees: float
    prob: float = 0.5
    zoom: float = 1.0

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        angle = (uniform(image, -1, 1) * sometimes(image, self.prob)).flatten() * math.radians(self.degrees)
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        stretch = self.zoom ** image.new_empty(len(image), 1, 2).uniform_(-1, 1)
        # affine_grid measures each axis in halves of its image, x first; rotation must happen in pixels.
        target, source = image.new_tensor(self.size[::-1]), image.new_tensor(image.shape[:1:-1])
        matrix = rotation * stretch * target / source[:, None]
        grid = affine_grid(torch.nn.functional.pad(matrix, (0, 1)), [len(image), 1, *self.size], align_corners=False)
        return grid_sample(image, grid, align_corners=False), grid_sample(label, grid, "nearest", align_corners=False)
