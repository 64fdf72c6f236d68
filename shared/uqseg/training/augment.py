"""Augmentation of whole batches on the trainer's device, with a draw for each patch.

MONAI's random transforms take one patch at a time on the CPU, which would leave a GPU waiting.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from monai.engines import PrepareBatch
from torch import Tensor
from torch.nn.functional import interpolate

# From a batch's images and labels, each (batch, channels, ...), to new ones.
Augmentation = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Augment(PrepareBatch):
    """A trainer's `prepare_batch`: moves the batch to the device and applies each step."""

    def __init__(self, steps: Sequence[Augmentation]) -> None:
        self.steps = steps

    def __call__(
        self, batchdata: Mapping[str, Tensor], device: Any = None, non_blocking: bool = False, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        image, label = (batchdata[key].to(device, non_blocking=non_blocking).float() for key in ("image", "label"))
        for step in self.steps:
            image, label = step(image, label)
        return image, label


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """One number for each patch, shaped to broadcast over the batch."""
    return batch.new_empty(len(batch), *[1] * (batch.ndim - 1)).uniform_(low, high)


def sometimes(batch: Tensor, prob: float) -> Tensor:
    return uniform(batch, 0, 1) < prob


@dataclass
class Mirror:
    """Mirrors each of the given spatial axes with probability `prob`."""

    axes: Sequence[int]
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        for axis in self.axes:
            chosen = sometimes(image, self.prob)
            image, label = (torch.where(chosen, batch.flip(axis + 2), batch) for batch in (image, label))
        return image, label


@dataclass
class Gamma:
    """Changes contrast by a power between 1 / `limit` and `limit`."""

    limit: float
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        power = self.limit ** (uniform(image, -1, 1) * sometimes(image, self.prob))
        return image.abs().clamp_min(1e-6).log().mul(power).exp().copysign(image), label


@dataclass
class Brightness:
    """Scales by up to `gain` and shifts by up to `offset`, either way."""

    gain: float
    offset: float

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return image * uniform(image, 1 - self.gain, 1 + self.gain) + uniform(image, -self.offset, self.offset), label


@dataclass
class Noise:
    """Adds Gaussian noise with a standard deviation of up to `sigma`."""

    sigma: float
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        sigma = uniform(image, 0, self.sigma) * sometimes(image, self.prob)
        return image.addcmul(torch.randn_like(image), sigma), label


@dataclass
class Blur:
    """Mixes in a copy at half the resolution."""

    prob: float = 0.25

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        mode = "bilinear" if image.ndim == 4 else "trilinear"
        coarse = interpolate(interpolate(image, scale_factor=0.5, mode=mode), image.shape[2:], mode=mode)
        return image.lerp(coarse, uniform(image, 0, 1) * sometimes(image, self.prob)), label
