"""Segmentation scores of one case, and their means over cases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from ignite.metrics import Metric

RATES = ("dice", "sensitivity", "precision")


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
        }
    return {"dice": mean_of(scores["dice"] for scores in classes.values()), "classes": classes}


def mean_of(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def pool_scores(summaries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The means over some cases' summaries, overall and for each class."""
    metrics = [summary["metrics"] for summary in summaries]
    classes = {}
    for name in metrics[0]["classes"]:
        scores = [case["classes"][name] for case in metrics]
        false_alarms = defaultdict(list)
        for summary, score in zip(summaries, scores, strict=True):
            if score["dice"] is None:
                false_alarms[summary["unit"]].append(score["false_positive_amount"])
        classes[name] = {
            "cases": sum(score["dice"] is not None for score in scores),
            **{rate: mean_of(score[rate] for score in scores) for rate in RATES},
            "false_positive_amount_where_absent": {unit: mean_of(amounts) for unit, amounts in false_alarms.items()},
        }
    return {
        "cases": len(summaries),
        "dice": mean_of(case["dice"] for case in metrics),
        "dice_interval_95": _bootstrap_dice(summaries),
        "classes": classes,
    }


def _bootstrap_dice(summaries: Sequence[Mapping[str, Any]]) -> list[float] | None:
    """Resamples patients, since one patient's scans are not independent."""
    by_patient = defaultdict(list)
    for summary in summaries:
        if summary["metrics"]["dice"] is not None:
            by_patient[summary["patient"] or summary["case"]].append(summary["metrics"]["dice"])
    if len(by_patient) < 2:
        return None
    sums, counts = np.array([(sum(dice), len(dice)) for _, dice in sorted(by_patient.items())]).T
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    return np.percentile(sums[draws].sum(1) / counts[draws].sum(1), [2.5, 97.5]).tolist()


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
        return mean_of(self._dice) or 0.0
