"""From evaluated cases to summary figures, each with its interval.

A case here is its summary, with the `metrics` and `curves` that `Evaluated` gave it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..results.scores import mean_of
from .bootstrap import Bootstrap
from .calibration import expected_error
from .decisions import decision_figures
from .ranking import Ranking, plain, ratio
from .sparsification import ORACLE, RANDOM, VARIANCE_THRESHOLDS
from .transform import LAST_ERROR_BIN

Cases = Sequence[Mapping[str, Any]]
SIZE = "predicted_size"
_THRESHOLDS = "variance_thresholds"
_CLASS_SCORES = ("dice", "sensitivity", "precision", "cldice", "hd95", "surface_distance", "volume_difference")


def pool(cases: Cases, trained_groups: Collection[str] = ()) -> dict[str, Any]:
    """All figures over some cases. Those of a group that is not among `trained_groups` are out of distribution."""
    bootstrap = Bootstrap(cases)
    figures = {"cases": len(cases), **bootstrap.mean("dice", [case["metrics"]["dice"] for case in cases])}
    figures["classes"] = {name: _class_figures(cases, name, bootstrap) for name in cases[0]["metrics"]["classes"]}
    if cases[0].get("calibrated"):
        figures["decisions"] = decision_figures(cases, bootstrap)
    if "curves" in cases[0]:
        figures |= {
            "calibration": {region: _calibration(cases, region, bootstrap) for region in ("whole", "band")},
            "error_detection": _error_detection(cases, bootstrap),
            "error_rate_correlation": {
                measure: bootstrap.figure("pearson", _correlation(*(bootstrap.counts @ error_bins(cases, measure))))
                for measure in cases[0]["curves"]["error_bins"]
            },
            _THRESHOLDS: _by_variance_threshold(cases),
            "case_ranking": _case_ranking(cases, bootstrap),
            "out_of_distribution": _out_of_distribution(cases, trained_groups, bootstrap),
        }
    return figures


def pool_groups(cases: Cases) -> dict[str, Any]:
    groups = sorted({case["group"] for case in cases} - {""})
    return {group: pool([case for case in cases if case["group"] == group]) for group in groups}


def _class_figures(cases: Cases, name: str, bootstrap: Bootstrap) -> dict[str, Any]:
    scores = [case["metrics"]["classes"][name] for case in cases]
    present = np.array([score["dice"] is not None for score in scores])
    false_alarms = defaultdict(list)
    for case, score in zip(cases, scores, strict=True):
        if score["dice"] is None:
            false_alarms[case["unit"]].append(score["false_positive_amount"])
    figures: dict[str, Any] = {
        "cases": int(present.sum()),
        "cases_missed": sum(score["dice"] is not None and score["precision"] is None for score in scores),
        "false_positive_amount_where_absent": {unit: mean_of(amounts) for unit, amounts in false_alarms.items()},
    }
    # Sizes in different units have no mean.
    for key, units, with_unit in (
        ("unit", {case["unit"] for case in cases}, ["volume_difference"]),
        ("distance_unit", {case["metrics"].get("distance_unit") for case in cases}, ["hd95", "surface_distance"]),
    ):
        figures[key] = next(iter(units)) if len(units) == 1 else None
        if len(units) > 1:
            scores = [score | dict.fromkeys(with_unit) for score in scores]
    for key in _CLASS_SCORES:
        if key in scores[0]:
            figures |= bootstrap.mean(key, [score[key] for score in scores])
    if "highest_probability" in scores[0]:
        highest = np.array([score["highest_probability"] for score in scores])
        figures |= bootstrap.figure("detection_auc", _auroc(highest, present, bootstrap))
    return figures


def _auroc(score: np.ndarray, positive: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    return Ranking(score).detection(bootstrap.counts * positive, bootstrap.counts * ~positive)["auroc"]


def reliability(cases: Cases, region: str) -> np.ndarray:
    """(cases, classes, 3, bins)"""
    return np.array([case["curves"]["reliability"][region] for case in cases])


def ece_draws(cases: Cases, region: str, bootstrap: Bootstrap) -> np.ndarray:
    """The ECE is that of all cases' voxels together, since one small scan fills too few bins."""
    return expected_error(np.tensordot(bootstrap.counts, reliability(cases, region), 1))


def _calibration(cases: Cases, region: str, bootstrap: Bootstrap) -> dict[str, Any]:
    figures = bootstrap.figure("ece", ece_draws(cases, region, bootstrap))
    for name in ("brier", "nll"):
        figures |= bootstrap.mean(name, [case["metrics"]["calibration"][region][name] for case in cases])
    return figures


def _error_detection(cases: Cases, bootstrap: Bootstrap) -> dict[str, Any]:
    tables = [case["metrics"]["error_detection"] for case in cases]
    figures: dict[str, Any] = defaultdict(dict)
    for measure, scores in max(tables, key=len).items():
        for name in scores:
            figures[measure] |= bootstrap.mean(name, [table[measure][name] if table else None for table in tables])
    return dict(figures)


def mean_curve(cases: Cases, *path: str) -> np.ndarray:
    """The mean of the curve that `path` leads to, at each point over the cases for which it is defined."""
    curves = []
    for case in cases:
        curve = case["curves"]
        for key in path:
            curve = curve.get(key, {})
        if curve:
            curves.append(curve)
    values = np.array(curves, np.float64)
    return ratio(np.nansum(values, 0), np.isfinite(values).sum(0))


def _by_variance_threshold(cases: Cases) -> dict[str, Any]:
    first: dict[str, Any] = next((case["curves"][_THRESHOLDS] for case in cases if _THRESHOLDS in case["curves"]), {})
    curves = {
        use: {score: plain(mean_curve(cases, _THRESHOLDS, use, score)) for score in scores}
        for use, scores in first.items()
    }
    return {"thresholds": plain(VARIANCE_THRESHOLDS), **curves} if curves else {}


def error_bins(cases: Cases, measure: str) -> np.ndarray:
    """(2, cases, bins): the voxels and the errors in each bin of a measure, up to the last bin in use."""
    table = np.zeros((2, len(cases), LAST_ERROR_BIN + 1))
    for index, case in enumerate(cases):
        bins, *counts = case["curves"]["error_bins"][measure]
        table[:, index, bins] = counts
    return table[..., : np.flatnonzero(table[0].any(0))[-1] + 1]


def _correlation(voxels: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Pearson's correlation of a bin's position with its error rate, over the bins in use, for each draw."""
    used = voxels > 0
    position, rate = (
        used * (values - (used * values).sum(1, keepdims=True) / used.sum(1, keepdims=True))
        for values in (np.arange(used.shape[1]), errors / np.maximum(voxels, 1))
    )
    return ratio((position * rate).sum(1), np.sqrt((position**2).sum(1) * (rate**2).sum(1)))


def case_scores(cases: Cases) -> dict[str, np.ndarray]:
    """Each scan-level measure, and the trivial rival: the less a scan holds, the less certain it is taken to be."""
    measures = [case["uncertainty"]["measures"] for case in cases]
    scores = {name: np.array([values[name] for values in measures]) for name in measures[0]}
    if cases[0].get("calibrated"):
        scores["estimated_dice"] = np.array([1 - case["estimated_dice"] for case in cases])
        if "score" in cases[0]["out_of_distribution"]:
            scores["feature_distance"] = np.array([case["out_of_distribution"]["score"] for case in cases])
    return scores | {SIZE: -np.array([sum(case["amounts"].values()) for case in cases]), RANDOM: np.zeros(len(cases))}


def risks(cases: Cases) -> np.ndarray:
    """1 minus each case's Dice; NaN for a case whose label is empty."""
    return 1 - np.array([case["metrics"]["dice"] for case in cases], np.float64)


def aurc_draws(score: np.ndarray, risk: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    return Ranking(score).aurc(np.nan_to_num(risk), bootstrap.counts * np.isfinite(risk))


def _case_ranking(cases: Cases, bootstrap: Bootstrap) -> dict[str, Any]:
    risk = risks(cases)
    return {
        name: bootstrap.figure("aurc", aurc_draws(score, risk, bootstrap), np.isfinite(risk))
        for name, score in (case_scores(cases) | {ORACLE: np.nan_to_num(risk)}).items()
    }


def is_unseen(group: str, trained_groups: Collection[str]) -> bool:
    return bool(group and trained_groups and group not in trained_groups)


def _out_of_distribution(cases: Cases, trained_groups: Collection[str], bootstrap: Bootstrap) -> dict[str, Any]:
    unseen = np.array([is_unseen(case["group"], trained_groups) for case in cases])
    if unseen.all() or not unseen.any():
        return {}
    scores = case_scores(cases) | {ORACLE: unseen}
    return {name: bootstrap.figure("auroc", _auroc(score, unseen, bootstrap)) for name, score in scores.items()}
