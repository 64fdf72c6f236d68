import numpy as np
import pytest
import torch

from bundles.costa_effens.scripts import VesselEnsemble
from uqseg.calibration.doubt import Doubt
from uqseg.calibration.features import Features
from uqseg.calibration.held_out import HeldOut
from uqseg.calibration.novelty import Novelty
from uqseg.calibration.quality import Quality


def case(patient, expected, score, dice):
    return HeldOut(str(patient), Doubt([0.1], expected, 0.1, score), [float(bool(expected))], [1], dice)


def test_the_estimated_dice_learns_from_the_held_out_cases():
    pairs = np.random.default_rng(0).uniform([0.6, 0], [1, 0.5], (400, 2))
    quality = Quality.fit([case(i, e, s, 1 - 0.5 * (1 - e) - 0.8 * s - 0.05) for i, (e, s) in enumerate(pairs)])
    assert quality.estimate(Doubt([0], 0.8, 1, 0.25), empty=False) == pytest.approx(0.65, abs=0.005)


def test_more_doubt_never_raises_the_estimate():
    quality = Quality.fit([case(i, 0.5 + i / 100, 0.5 - i / 100, 0.9 - i / 100) for i in range(40)])
    sure, unsure = (quality.estimate(Doubt([0], e, 1, 1 - e), empty=False) for e in (0.9, 0.5))
    assert sure >= unsure


@pytest.mark.parametrize(("dice", "chance"), [([], 0.5), ([0, 0], 0.25), ([1] * 6, 0.875), ([1] * 98, 0.9)])
def test_an_empty_mask_is_trusted_as_far_as_empty_masks_were_right(dice, chance):
    quality = Quality.fit([case("a", 0.9, 0, 0.9), *(case(i, None, 0, value) for i, value in enumerate(dice))])
    assert quality.estimate(Doubt([0], None, 0.1, 0), empty=True) == pytest.approx(chance)


def test_the_bound_rises_until_the_accepted_cases_meet_the_risk():
    quality = Quality([1, 0, 0], 0.5, [[0.95, 0.9], [0.9, 0.8], [0.85, 0.3], [0.5, 0.5]])
    assert quality.least_accepted(0.4) == 0.6
    assert 0.85 < quality.least_accepted(0.2) < 0.8501
    assert quality.least_accepted(0.06) > 0.95


def scans(generator, names, shift=0.0):
    mixing = np.random.default_rng(0).normal(size=(4, 40))
    noise = lambda: 0.1 * generator.normal(size=(3, 40)) + shift * (np.arange(40) == 7)  # noqa: E731
    return [(str(name), generator.normal(size=(3, 4)) @ mixing + noise()) for name in names]


@pytest.mark.parametrize(("calibration", "approximate"), [(0, True), (18, True), (60, False)])
def test_few_ordinary_scans_are_flagged_and_a_shift_that_no_single_feature_shows_is(calibration, approximate):
    generator = np.random.default_rng(1)
    novelty = Novelty.fit(scans(generator, range(40)), scans(generator, range(100, 100 + calibration)))
    ordinary, shifted = (
        np.mean([novelty.distance(features) > novelty.threshold for _, features in scans(generator, range(300), shift)])
        for shift in (0, 2)
    )
    assert novelty.approximate == approximate and ordinary < 0.1 and shifted > 0.95


def test_too_few_patients_give_no_flag():
    assert Novelty.fit(scans(np.random.default_rng(0), "aabbccddee"), []) is None


@pytest.mark.parametrize("backbone", ["unet", "deepvesselnet", "half_unet"])
def test_features_come_from_one_member_and_leave_no_hook(backbone):
    torch.manual_seed(0)
    network, image = VesselEnsemble(backbone, [4, 8, 8, 8]).eval(), torch.rand(1, 21, 40, 5)
    first, second = (Features([16, 16, 16], 1)(image, network) for _ in range(2))
    assert len(first) == 8 and np.isfinite(first).all() and np.array_equal(first, second)
    assert network(torch.rand(1, 1, 16, 16, 16)).shape == (1, 2, 16, 16, 16)
