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


@dataclass(frozen=True)
class Near:
    """Further out the background is far surer than near an edge, and a temperature that suits the edge would fog it.

    Attributes:
        voxels: flat indices on the network's grid.
        weights: how much of the scaling each gets: 1 within reach of a structure, then fading over as far again.
        raw: their probabilities before scaling, (classes, voxels).
    """

    voxels: Tensor
    weights: Tensor
    raw: Tensor

    @classmethod
    def of(cls, estimate: Estimate, reach: Sequence[int]) -> "Near":
        """The estimate keeps it, so that scaling it in place a second time starts from the same probabilities."""
        if "near" not in estimate.notes:
            region = dilated(estimate.probabilities[0] <= 1 - _STRUCTURE, reach)
            steps = region.view(torch.uint8).clone()
            for _ in range(_FADE_STEPS - 1):
                region = dilated(region, [-(-side // (_FADE_STEPS - 1)) for side in reach])
                steps += region.view(torch.uint8)
            voxels = region.flatten().nonzero()[:, 0]
            parts = voxels, steps.flatten()[voxels] / _FADE_STEPS, estimate.probabilities.flatten(1)[:, voxels]
            estimate.notes["near"] = cls(*(part.cpu() for part in parts))
        return estimate.notes["near"]

    def scaled(self, scaling: Scaling) -> Tensor:
        return self.raw.lerp(scaling(self.raw), self.weights)

    def write(self, probabilities: Tensor, estimate: Estimate) -> None:
        """Set these voxels' probabilities, and the maps that follow from the probabilities alone."""
        voxels, values = (part.to(estimate.probabilities.device) for part in (self.voxels, probabilities))
        estimate.probabilities.view(len(values), -1)[:, voxels] = values
        estimate.maps["entropy"].view(-1)[voxels] = entropy(values)
        if "residual_probability" in estimate.maps:
            estimate.maps["residual_probability"].view(-1)[voxels] = 1 - values.amax(0)
