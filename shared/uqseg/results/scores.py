"""Segmentation scores of one case from its voxel counts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from ignite.metrics import Metric

from .. import parallel


def class_counts(channels: np.ndarray, count: int) -> np.ndarray:
    """The number of voxels of each foreground class."""
    return np.array([np.count_nonzero(channels == channel) for channel in range(1, count)])


def score_case(mask: np.ndarray, reference: np.ndarray, names: Sequence[str], voxel_size: float) -> dict[str, Any]:
    """Score each class over the whole scan. A rate is None for a class that the reference lacks.

    Such a class has its false-positive amount, and the case's `dice` is the mean over the other classes.
    """
    channels = len(names) + 1
    counts = (class_counts(voxels, channels).tolist() for voxels in (mask, reference, mask * (mask == reference)))
    classes = {}
    for name, found, true, overlap in zip(names, *counts, strict=True):
        classes[name] = {
            "dice": 2 * overlap / (found + true) if true else None,
            "sensitivity": overlap / true if true else None,
            "precision": overlap / found if true and found else None,
            "reference_amount": true * voxel_size,
            "false_positive_amount": (found - overlap) * voxel_size,
            "volume_difference": abs(found - true) * voxel_size,
        }
    return {"dice": mean_of(scores["dice"] for scores in classes.values()), "classes": classes}


def mean_of(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


class MeanCaseDice(Metric):
    """The validator's key metric: evaluation's Dice, or 0 if no validation case holds a class."""

    def reset(self) -> None:
        self._dice: list[float | None] = []

    def iteration_completed(self, engine: Any) -> None:
        self.update(engine.state.output)

    def update(self, output: Mapping[str, Any]) -> None:
        if "metrics" in output:
            self._dice.append(output["metrics"]["dice"])

    def compute(self) -> float:
        return mean_of(dice for share in parallel.gathered(self._dice) for dice in share) or 0.0
