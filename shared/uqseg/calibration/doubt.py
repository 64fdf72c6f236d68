"""The few numbers of a case from which its intervals and its estimated Dice come."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.regrid import most_probable


@dataclass(frozen=True)
class Doubt:
    """From the scaled probabilities near the structures.

    Attributes:
        spreads: for each class, the sum of p (1 - p), as a share of the scan.
        expected_dice: of the mask, if the probabilities are right: its classes' mean by size, or None if empty.
        highest: the foreground's highest probability.
        score: the case's uncertainty score.
    """

    spreads: list[float]
    expected_dice: float | None
    highest: float
    score: float


class DoubtSums:
    """Takes a case's voxels part by part."""

    def __init__(self, classes: int) -> None:
        self._sums = np.zeros((classes, 4))
        self._highest = 0.0

    def plus(self, probabilities: Tensor, masked_by: Tensor) -> "DoubtSums":
        """Both are (channels, voxels). The mask is the most probable class of the second."""
        mask, total = most_probable(masked_by), copy(self)
        rows = [
            torch.stack([(mask == channel).sum(), (p * (mask == channel)).sum(), p.sum(), (p * (1 - p)).sum()])
            for channel, p in enumerate(probabilities[1:], 1)
        ]
        total._sums = self._sums + torch.stack(rows).cpu().numpy()
        total._highest = max(self._highest, 1 - float(probabilities[0].min()) if len(mask) else 0)
        return total

    def doubt(self, scan_voxels: int, score: float) -> Doubt:
        found, overlap, expected, spreads = self._sums.T
        # A speck of a class is mostly false, and evaluation counts only the classes that the label holds.
        dice = float(np.average(2 * overlap / np.maximum(found + expected, 1), weights=found)) if found.any() else None
        return Doubt((spreads / scan_voxels).tolist(), dice, self._highest, score)
