"""The voxels near the predicted structures, which are all that calibration looks at or changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.masks import dilated
from ..sampling.accumulator import entropy
from ..sampling.estimate import Estimate
from .scaling import Scaling

_STRUCTURE = 0.25  # The foreground probability from which a voxel counts, so that faint structures do too.
_FADE_STEPS = 4


def nearness(probabilities: Tensor, reach: Sequence[int]) -> Tensor:
    """For each voxel, flat: highest within `reach` of a structure, and falling to 0 over as far again.

    Further out the background is far surer than near an edge, and a temperature that suits the edge would fog it.
    """
    region = dilated(probabilities[0] <= 1 - _STRUCTURE, reach)
    steps = region.view(torch.uint8).clone()
    for _ in range(_FADE_STEPS - 1):
        region = dilated(region, [-(-side // (_FADE_STEPS - 1)) for side in reach])
        steps += region.view(torch.uint8)
    return steps.flatten()


@dataclass(frozen=True)
class Near:
    """
    Attributes:
        voxels: flat indices on the network's grid.
        weights: how much of the scaling each gets.
        raw: their probabilities before scaling, (classes, voxels).
    """

    voxels: Tensor
    weights: Tensor
    raw: Tensor

    @classmethod
    def of(cls, estimate: Estimate, reach: Sequence[int]) -> "Near":
        """All of them, on the CPU."""
        near = cls.among(estimate, nearness(estimate.probabilities, reach))
        return cls(near.voxels.cpu(), near.weights.cpu(), near.raw.cpu())

    @classmethod
    def among(cls, estimate: Estimate, steps: Tensor, start: int = 0) -> "Near":
        """Those of a stretch of `nearness` that begins at `start`."""
        steps = steps.to(estimate.probabilities.device)
        voxels = steps.nonzero()[:, 0]
        return cls(voxels + start, steps[voxels] / _FADE_STEPS, estimate.probabilities.flatten(1)[:, voxels + start])

    def scaled(self, scaling: Scaling) -> Tensor:
        return self.raw.lerp(scaling(self.raw), self.weights)

    def write(self, probabilities: Tensor, estimate: Estimate) -> None:
        """Set these voxels' probabilities, and the maps that follow from the probabilities alone."""
        estimate.maps["entropy"].view(-1)[self.voxels] = entropy(probabilities)
        if "residual_probability" in estimate.maps:
            estimate.maps["residual_probability"].view(-1)[self.voxels] = 1 - probabilities.amax(0)
        estimate.probabilities.view(len(probabilities), -1)[:, self.voxels] = probabilities
