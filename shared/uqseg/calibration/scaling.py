"""Probabilities scaled by a temperature and a bias for each class, near the predicted structures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..results.scores import mean_of

_SMALLEST = 1e-7  # float32 cannot tell 1 minus anything smaller from 1.
_VOXELS_OF_A_CASE = 20_000
_FULL_SAY = 2000  # Voxels. Larger cases count no more, or a few large lesions would decide for all.
_DICE_TOLERANCE = 0.002
_PULL = 5e-3  # Towards no change, which decides where there are few cases, or few voxels of a class.
_TEMPERATURES = (0.2, 20)


@dataclass(frozen=True)
class Scaling:
    """softmax(log p / `temperature` + `bias`), with a bias for each foreground class."""

    temperature: float
    bias: list[float]

    def __call__(self, probabilities: Tensor) -> Tensor:
        """Of (classes, voxels)."""
        bias = probabilities.new_tensor([0, *self.bias])[:, None]
        return (probabilities.clamp_min(_SMALLEST).log() / self.temperature + bias).softmax(0)


@dataclass(frozen=True)
class Voxels:
    """Some of a case's voxels, with their probabilities (classes, voxels) and true channels.

    Attributes:
        true: the whole label's voxels of each channel, in proportion to those that were drawn.
    """

    probabilities: np.ndarray
    channels: np.ndarray
    true: np.ndarray

    @classmethod
    def drawn(cls, probabilities: np.ndarray, channels: np.ndarray, true: np.ndarray) -> "Voxels":
        count = min(len(channels), _VOXELS_OF_A_CASE)
        kept = np.random.default_rng(0).choice(len(channels), count, replace=False)
        return cls(probabilities[:, kept], channels[kept], true * (count / len(channels) if count else 1))

    def dice(self, scaling: Scaling) -> float | None:
        """The mean over the classes that the label holds."""
        mask = scaling(torch.from_numpy(self.probabilities)).numpy().argmax(0)
        found, both = (np.bincount(part, minlength=len(self.true)) for part in (mask, mask[mask == self.channels]))
        return mean_of(2 * both[k] / (found[k] + true) for k, true in enumerate(self.true) if k and true)


def fit_scaling(cases: Sequence[Voxels], *, keep_dice: bool = False) -> Scaling:
    """By maximum likelihood. A class that none of the voxels holds gets no bias, which could only erase it.

    Args:
        keep_dice: shrink the biases until the masks lose no Dice. The likeliest ones tend to erase small structures.
    """
    held = np.bincount(np.concatenate([case.channels for case in cases]), minlength=len(cases[0].true))[1:]
    unchanged = Scaling(1.0, [0.0] * len(held))
    if not held.any():
        return unchanged
    scaling = likeliest = _likeliest(cases, [(None, None) if count else (0, 0) for count in held])

    def dice(scaling: Scaling) -> float:
        return mean_of(case.dice(scaling) for case in cases) or 0.0

    least = dice(unchanged) - _DICE_TOLERANCE
    for share in (0.75, 0.5, 0.25, 0) if keep_dice else ():
        if dice(scaling) < least:
            scaling = _likeliest(cases, [(share * bias, share * bias) for bias in likeliest.bias])
    return scaling


def _likeliest(cases: Sequence[Voxels], bias_bounds: Sequence[tuple[float | None, float | None]]) -> Scaling:
    from scipy.optimize import minimize

    logs = torch.from_numpy(np.concatenate([case.probabilities for case in cases], 1)).double()
    logs = logs.clamp_min(_SMALLEST).log()
    channels = torch.from_numpy(np.concatenate([case.channels for case in cases])).long()
    sizes = torch.tensor([len(case.channels) for case in cases])
    weights = (_FULL_SAY / sizes).clamp_max(1).double().repeat_interleave(sizes)
    start = np.array([1.0] + [0.0] * len(bias_bounds))

    @torch.enable_grad()
    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        free = torch.tensor(values, requires_grad=True)
        logits = logs * free[0] + torch.cat([free.new_zeros(1), free[1:]])[:, None]
        surprise = logits.logsumexp(0) - logits.gather(0, channels[None])[0]
        pull = _PULL / len(cases) * (free - torch.from_numpy(start)).square().sum()
        total = surprise @ weights / weights.sum() + pull
        return total.item(), torch.autograd.grad(total, free)[0].numpy()

    bounds = [(1 / _TEMPERATURES[1], 1 / _TEMPERATURES[0]), *bias_bounds]
    sharpness, *bias = minimize(loss, start, jac=True, bounds=bounds).x.tolist()
    return Scaling(1 / sharpness, [value + 0.0 for value in bias])  # No -0.0
