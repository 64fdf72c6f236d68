import numpy as np
import pytest

from uqseg.evaluation.sparsification import VARIANCE_THRESHOLDS, Band

MASK, REFERENCE = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])


def test_bounds_and_curves_worked_out_on_paper():
    scores, curves = Band(MASK, REFERENCE).judge({"half right": np.array([0.2, 0.9, 0.1, 0.3])})

    assert scores["oracle"] == {"auroc": 1, "average_precision": 1, "ause": 0}
    assert (scores["random"]["auroc"], scores["random"]["average_precision"]) == (0.5, 0.5)
    assert (scores["half right"]["auroc"], scores["half right"]["average_precision"]) == (0.5, 0.75)
    assert curves["half right"]["error_rate"][::25] == pytest.approx([1 / 2, 1 / 3, 1 / 2, 1])
    assert curves["half right"]["dice"][::25] == pytest.approx([1 / 2, 2 / 3, 2 / 3, 0])
    assert curves["random"]["error_rate"] == pytest.approx([0.5] * 100)
    # The oracle's error rate is (1/2 - x) / (1 - x) up to x = 1/2, whose integral is (1 - log 2) / 2.
    assert scores["random"]["ause"] == pytest.approx(np.log(2), abs=0.01)


def test_a_perfect_mask_has_no_errors_to_detect():
    scores, _ = Band(MASK, MASK).judge({"entropy": np.arange(4.0)})
    assert scores["entropy"] == {"auroc": None, "average_precision": None, "ause": None}


def test_leaving_out_and_correcting_differ_on_missed_and_on_right_voxels():
    band = Band(MASK, REFERENCE, (MASK > 0, REFERENCE > 0))
    curves = band.by_threshold(np.array([0.002, 0.2, 0.02, 0.0]))
    at = {threshold: index for index, threshold in enumerate(VARIANCE_THRESHOLDS.round(6))}

    def row(use, score):
        return [curves[use][score][at[threshold]] for threshold in (0.25, 0.1, 0.01, 0.001)]

    assert row("left_out", "cldice") == pytest.approx([1 / 2, 2 / 3, 1, None])
    assert row("left_out", "reference_kept") == [1, 1, 0.5, 0]
    assert row("corrected", "dice") == pytest.approx([1 / 2, 2 / 3, 2 / 3, 0])
