"""Whether a voxel measure marks the errors: their detection, and the mask's scores without its uncertain voxels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .ranking import Ranking, plain, ratio
from .shapes import cldice

RIVAL, RANDOM, ORACLE = "boundary_distance", "random", "oracle"
REMOVED = np.arange(100) / 100
VARIANCE_THRESHOLDS = np.append(0.25, 10.0 ** (-np.arange(2, 13) / 2))  # No variance of a probability exceeds 0.25.


class Band:
    """The voxels around a prediction and its reference, which hold every error and every skeleton voxel.

    Args:
        mask, reference: their classes, flat.
        skeletons: whether they lie on the whole prediction's skeleton, and on the whole reference's.
    """

    def __init__(self, mask: np.ndarray, reference: np.ndarray, skeletons: tuple[np.ndarray, ...] = ()) -> None:
        self.wrong = mask != reference
        self._kinds = {"wrong": self.wrong, "found": mask > 0, "true": reference > 0, "both": (mask > 0) & ~self.wrong}
        if skeletons:
            found, true = skeletons
            self._kinds |= {"found_line": found, "found_line_right": found & ~self.wrong}
            self._kinds |= {"true_line": true, "true_line_right": true & ~self.wrong}

    def judge(self, measures: Mapping[str, np.ndarray]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each measure's scores, and its curves over `REMOVED`; then the same for the random and oracle bounds."""
        scores, curves = {}, {}
        for name, values in {**measures, RANDOM: np.zeros_like(self.wrong), ORACLE: self.wrong}.items():
            ranking = Ranking(values)
            left = {kind: ranking.left_after_removing(voxels, REMOVED) for kind, voxels in self._kinds.items()}
            scores[name] = ranking.detection(self.wrong, ~self.wrong)
            curves[name] = {"error_rate": left["wrong"] / (self.wrong.size * (1 - REMOVED)), **_overlap_scores(left)}
        for name, curve in curves.items():
            scores[name]["ause"] = ratio((curve["error_rate"] - curves[ORACLE]["error_rate"]).mean(), self.wrong.mean())
        return _plain(scores), _plain(curves)

    def by_threshold(self, variance: np.ndarray) -> dict[str, Any]:
        """Scores over `VARIANCE_THRESHOLDS`, with the voxels above each left out, or set to background."""
        left = {
            kind: np.searchsorted(np.sort(variance[voxels]), VARIANCE_THRESHOLDS, "right")
            for kind, voxels in self._kinds.items()
        }
        true = int(self._kinds["true"].sum())
        corrected = {
            "dice": ratio(2 * left["both"], (left["found"] + true) * bool(true)),
            "sensitivity": ratio(left["both"], true),
            "precision": ratio(left["both"], left["found"]),
        }
        left_out = _overlap_scores(left) | {"reference_kept": ratio(left["true"], true)}
        return _plain({"left_out": left_out, "corrected": corrected})


def _overlap_scores(left: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """With the foreground classes pooled. A score is not defined once none of the reference is left."""
    scores = {"dice": ratio(2 * left["both"], (left["found"] + left["true"]) * (left["true"] > 0))}
    if "true_line" in left:
        scores["cldice"] = cldice(*(left[f"{side}_line{end}"] for side in ("found", "true") for end in ("", "_right")))
    return scores


def _plain(table: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {row: {column: plain(values) for column, values in cells.items()} for row, cells in table.items()}
