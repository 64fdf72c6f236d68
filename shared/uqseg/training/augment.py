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


def pick(batch: Tensor, prob: float) -> list[int]:
    """The indices of some patches. They are drawn on the CPU, which then need not wait for a GPU."""
    return (torch.rand(len(batch), device="cpu") < prob).nonzero()[:, 0].tolist()


def change(batch: Tensor, picked: list[int], how: Callable[[Tensor], Tensor]) -> Tensor:
    """The batch with its picked patches changed. The others cost nothing."""
    if not picked:
        return batch
    changed = dict(zip(picked, how(torch.stack([batch[index] for index in picked])), strict=True))
    return torch.stack([changed.get(index, patch) for index, patch in enumerate(batch)])


@dataclass
class Mirror:
    """Mirrors each of the given spatial axes with probability `prob`."""

    axes: Sequence[int]
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        picked = {axis + 1: pick(image, self.prob) for axis in self.axes}
        flips = [[axis for axis in picked if index in picked[axis]] for index in range(len(image))]
        image, label = (torch.stack(list(map(torch.flip, batch, flips))) for batch in (image, label))
        return image, label


@dataclass
class Gamma:
    """Changes contrast by a power between 1 / `limit` and `limit`."""

    limit: float
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return change(image, pick(image, self.prob), self._power), label

    def _power(self, image: Tensor) -> Tensor:
        return image.abs().clamp_min(1e-6).log().mul(self.limit ** uniform(image, -1, 1)).exp().copysign(image)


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
        return change(image, pick(image, self.prob), self._noisy), label

    def _noisy(self, image: Tensor) -> Tensor:
        return image.addcmul(torch.randn_like(image), uniform(image, 0, self.sigma))


@dataclass
class Blur:
    """Mixes in a copy at half the resolution."""

    prob: float = 0.25

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return change(image, pick(image, self.prob), self._blurred), label

    def _blurred(self, image: Tensor) -> Tensor:
        mode = "bilinear" if image.ndim == 4 else "trilinear"
        coarse = interpolate(interpolate(image, scale_factor=0.5, mode=mode), image.shape[2:], mode=mode)
        return image.lerp(coarse, uniform(image, 0, 1))
