"""Augmentations for angiograms."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from uqseg.training.augment import change, pick, uniform


@dataclass
class Motion:
    """The head moves by up to `voxels` along the phase-encoding axis while the outer k-space lines are read."""

    voxels: float = 2.0
    prob: float = 0.2

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return change(image, pick(image, self.prob), self._moved), label

    def _moved(self, image: Tensor) -> Tensor:
        length = image.shape[2]
        frequency = torch.fft.rfftfreq(length, device=image.device).view(-1, 1, 1)
        # The centre of k-space stays, and with it the vessels stay under their label.
        late = frequency > uniform(image, 0.15, 0.4)
        shift = uniform(image, -self.voxels, self.voxels)
        phase = torch.exp(-2j * math.pi * frequency * shift * late)
        return torch.fft.irfft(torch.fft.rfft(image, dim=2) * phase, length, dim=2)


@dataclass
class SuppressBackground:
    """Windows the tissue away, as exports made for display do."""

    prob: float = 0.15

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return change(image, pick(image, self.prob), self._suppressed), label

    def _suppressed(self, image: Tensor) -> Tensor:
        floor = uniform(image, 0.15, 0.4)
        return (image - floor).clamp_min(0) / (1 - floor)


@dataclass
class Air:
    """Swaps a patch for nothing but noise, or zeros. Instance norm makes vessels of air that it has never met."""

    prob: float = 0.03

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        picked = pick(image, self.prob)
        return change(image, picked, self._air), change(label, picked, torch.zeros_like)

    def _air(self, image: Tensor) -> Tensor:
        return torch.rand_like(image) * uniform(image, -0.08, 0.08).clamp_min(0)
