"""What fitting keeps of a labelled case that the network did not train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.scan import Grid
from .doubt import Doubt


@dataclass(frozen=True)
class HeldOut:
    """
    Attributes:
        found, true: each class's amount in the mask and in the label, as a share of the scan.
        dice: evaluation's; where the label is empty, 1 if the mask is too, and otherwise 0.
        whole: the label covers the whole scan.
    """

    patient: str
    doubt: Doubt
    found: list[float]
    true: list[float]
    dice: float
    kind: str = "volumes"
    whole: bool = True
    simulated: bool = False

    @classmethod
    def of(cls, output: Mapping[str, Any], patient: str) -> "HeldOut":
        """Of a postprocessed case."""
        grid, metrics = output["scan"].grid, output["metrics"]
        found = [amount / scan_amount(grid) for amount in output["amounts"].values()]
        true = [scores["reference_amount"] / scan_amount(grid) for scores in metrics["classes"].values()]
        wrongly_found = any(scores["false_positive_amount"] for scores in metrics["classes"].values())
        dice = float(not wrongly_found) if metrics["dice"] is None else metrics["dice"]
        whole, simulated = "labelled_share" not in output, output["scan"].simulated
        return cls(patient, output["doubt"], found, true, dice, amount_kind(grid), whole, simulated)


def scan_amount(grid: Grid) -> float:
    """The amount of a class that filled the scan."""
    return grid.voxel_amount[0] * float(np.prod(grid.shape))


def amount_kind(grid: Grid) -> str:
    """Errors average out over a volume's slices, so scans of one kind vouch only for their own."""
    return "volumes" if grid.shape[grid.slice_axis] > 1 else "single slices"
