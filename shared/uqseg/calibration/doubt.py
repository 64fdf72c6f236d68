"""The few numbers of a case from which its intervals and its estimated Dice come."""

from dataclasses import dataclass

from torch import Tensor

from ..data.regrid import most_probable


@dataclass(frozen=True)
class Doubt:
    """From the scaled probabilities near the structures.

    Attributes:
        spreads: for each class, the sum of p (1 - p), as a share of the scan.
        expected_dice: of the mask, if the probabilities are right: the mean over the classes in it, or None if empty.
        highest: the foreground's highest probability.
        score: the case's uncertainty score.
    """

    spreads: list[float]
    expected_dice: float | None
    highest: float
    score: float

    @classmethod
    def of(cls, probabilities: Tensor, masked_by: Tensor, scan_voxels: int, score: float) -> "Doubt":
        """Both tensors are (classes, voxels). The mask is the most probable class of the second."""
        mask, dice = most_probable(masked_by), []
        for channel, values in enumerate(probabilities[1:], 1):
            if len(found := values[mask == channel]):
                dice.append(2 * float(found.sum()) / (len(found) + float(values.sum())))
        spreads = (probabilities[1:] * (1 - probabilities[1:])).sum(1) / scan_voxels
        highest = 1 - float(probabilities[0].min()) if len(mask) else 0.0
        return cls(spreads.tolist(), sum(dice) / len(dice) if dice else None, highest, score)
