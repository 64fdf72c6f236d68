import numpy as np
import pytest
import torch
from monai.metrics import compute_dice
from monai.networks import one_hot

from uqseg.evaluation.pooling import pool
from uqseg.results.scores import score_case


def test_a_case_worked_out_on_paper():
    mask, reference = np.array([1, 1, 1, 0, 2, 3, 0]), np.array([1, 0, 0, 1, 0, 0, 3])
    scores = score_case(mask, reference, ["a", "b", "c"], voxel_size=0.5)
    rows = {name: list(values.values()) for name, values in scores["classes"].items()}
    # Dice, sensitivity, precision, reference amount, false-positive amount, volume difference
    assert rows == {
        "a": [0.4, 0.5, 1 / 3, 1, 1, 0.5],
        "b": [None, None, None, 0, 0.5, 0.5],
        "c": [0, 0, 0, 0.5, 0.5, 0],
    }
    assert scores["dice"] == 0.2


def test_dice_agrees_with_monai():
    mask, reference = torch.randint(4, (2, 1, 1, 9, 8, 7), generator=torch.Generator().manual_seed(0))
    expected = compute_dice(one_hot(mask, 4), one_hot(reference, 4), include_background=False)[0]
    scores = score_case(mask.numpy(), reference.numpy(), "abc", 1)
    assert [values["dice"] for values in scores["classes"].values()] == pytest.approx(expected.tolist())


def summary(patient, mask, reference):
    metrics = score_case(np.array(mask), np.array(reference), ["fluid"], 2)
    return {"case": "case", "patient": patient, "unit": "mm3", "metrics": metrics}


def test_empty_references_count_as_false_alarms_and_not_as_dice():
    pooled = pool([summary("a", [1, 1], [1, 0]), summary("b", [1, 0], [0, 0]), summary("c", [0, 0], [0, 0])])
    assert pooled["dice"] == pytest.approx(2 / 3)
    assert pooled["classes"]["fluid"]["false_positive_amount_where_absent"] == {"mm3": 1}
    assert pooled["dice_interval_95"] is None


def test_the_interval_resamples_patients_and_not_scans():
    scans = [summary("right", [1], [1]), summary("wrong", [0], [1])] * 50
    assert pool(scans)["dice_interval_95"] == [0, 1]
