"""Parts of recipes that the ablation tries and the bundles do not use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.losses import SoftclDiceLoss
from torch import Tensor, nn
from torch.nn import functional

from uqseg.training.augment import change, pick, sometimes, uniform


@dataclass
class Elastic:
    """Bends B-scans smoothly, by about `pixels`."""

    pixels: float = 4.0
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        depth, lateral = image.shape[2:]
        knots = torch.randn(len(image), 2, depth // 40 + 2, lateral // 40 + 2, device=image.device)
        moves = functional.interpolate(knots * sometimes(image, self.prob), (depth, lateral), mode="bicubic")
        x, y = ((2 * torch.arange(side, device=image.device) + 1) / side - 1 for side in (lateral, depth))
        step = 2 * self.pixels
        grid = torch.stack([x + moves[:, 0] * (step / lateral), y[:, None] + moves[:, 1] * (step / depth)], -1)
        bent = functional.grid_sample(image, grid, align_corners=False)
        return bent, functional.grid_sample(label, grid, "nearest", align_corners=False)


@dataclass
class Shadows:
    """Dims or brightens stretches of A-scans."""

    strength: float = 0.25
    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        knots = torch.randn(len(image), 1, 2, image.shape[3] // 16, device=image.device) * sometimes(image, self.prob)
        return image * (self.strength * functional.interpolate(knots, image.shape[2:], mode="bilinear")).exp(), label


@dataclass
class Soften:
    """Blurs volumes along each axis by its own amount, up to a box of three voxels."""

    prob: float = 0.5

    def __call__(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return change(image, pick(image, self.prob), self._softened), label

    def _softened(self, image: Tensor) -> Tensor:
        for axis in range(2, image.ndim):
            side = image.shape[axis]
            padded = torch.cat([image.narrow(axis, 0, 1), image, image.narrow(axis, side - 1, 1)], axis)
            image = image.lerp(
                (padded.narrow(axis, 0, side) + padded.narrow(axis, 2, side)) / 2, uniform(image, 0, 0.6)
            )
        return image


class WeightAverage:
    """Ends training with the running average of the weights. Put it before validation."""

    def __init__(self, decay: float = 0.997) -> None:
        self.decay = decay
        self._average: list[Tensor] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)

    @torch.no_grad()
    def _after_step(self, trainer: Any) -> None:
        state = trainer.state
        if not self._average:
            self._weights = [values for values in trainer.network.state_dict().values() if values.is_floating_point()]
            self._average = [values.clone() for values in self._weights]
        torch._foreach_lerp_(self._average, self._weights, max(1 - self.decay, 9 / (state.iteration + 8)))
        if state.iteration == state.max_epochs * state.epoch_length:
            torch._foreach_copy_(self._weights, self._average)


class DeepSupervision(nn.Module):
    """A loss that also reads the OCT U-Net's two next coarser decoder levels. Its heads need optimising too."""

    def __init__(self, network: Any, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.loss = loss
        self._features: dict[nn.Module, Tensor] = {}
        self._levels = [network.decoder[-2], network.decoder[-3]]
        self.heads = nn.ModuleList(
            nn.Conv2d(up.enlarge.out_channels, network.head.out_channels, 1) for up in self._levels
        )
        self.heads.to(network.head.weight.device)
        for level in self._levels:
            level.register_forward_hook(lambda module, _, output: self._features.update({module: output}))

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        total = self.loss(logits, label)
        for step, level, head in zip((2, 4), self._levels, self.heads, strict=True):
            coarse = label[..., step // 2 :: step, step // 2 :: step]
            total = total + self.loss(head(self._features[level]), coarse) / step
        return total / 1.75


class WithCentrelines(nn.Module):
    """Adds MONAI's soft clDice to a vessel loss."""

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor], weight: float = 0.5) -> None:
        super().__init__()
        self.loss = loss
        self.weight = weight
        self.cldice = SoftclDiceLoss(iter_=2)

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        vessel = (logits[:, 1:] - logits[:, :1]).float().sigmoid()
        return self.loss(logits, target) + self.weight * self.cldice(vessel, target[:, :1])
