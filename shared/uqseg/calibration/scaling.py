"""Probabilities scaled by a temperature and a bias for each class, near the predicted structures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_SMALLEST = 1e-7  # float32 cannot tell 1 minus anything smaller from 1.
_VOXELS_OF_A_CASE = 20_000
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
    """Some of a case's voxels: their probabilities (classes, voxels), true channels, and how many each stands for."""

    probabilities: np.ndarray
    channels: np.ndarray
    weight: float

    @classmethod
    def drawn(cls, probabilities: np.ndarray, channels: np.ndarray) -> "Voxels":
        count = min(len(channels), _VOXELS_OF_A_CASE)
        kept = np.random.default_rng(0).choice(len(channels), count, replace=False)
        return cls(probabilities[:, kept], channels[kept], len(channels) / max(count, 1))


def fit_scaling(cases: Sequence[Voxels]) -> Scaling:
    """By maximum likelihood. A class that none of the voxels holds gets no bias, which could only erase it."""
    from scipy.optimize import minimize

    logs = torch.from_numpy(np.concatenate([case.probabilities for case in cases], 1)).double()
    logs = logs.clamp_min(_SMALLEST).log()
    channels = torch.from_numpy(np.concatenate([case.channels for case in cases])).long()
    weights = torch.cat([torch.full((len(case.channels),), case.weight, dtype=torch.float64) for case in cases])
    held = torch.bincount(channels, minlength=len(logs)).tolist()[1:]
    start = np.array([1.0] + [0.0] * len(held))

    @torch.enable_grad()
    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        free = torch.tensor(values, requires_grad=True)
        logits = logs * free[0] + torch.cat([free.new_zeros(1), free[1:]])[:, None]
        surprise = logits.logsumexp(0) - logits.gather(0, channels[None])[0]
        pull = _PULL / len(cases) * (free - torch.from_numpy(start)).square().sum()
        total = surprise @ weights / weights.sum() + pull
        return total.item(), torch.autograd.grad(total, free)[0].numpy()

    if not any(held):
        return Scaling(1.0, start[1:].tolist())
    bounds = [(1 / _TEMPERATURES[1], 1 / _TEMPERATURES[0]), *((None, None) if count else (0, 0) for count in held)]
    sharpness, *bias = minimize(loss, start, jac=True, bounds=bounds).x.tolist()
    return Scaling(1 / sharpness, bias)
