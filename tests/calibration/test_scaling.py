from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from uqseg.calibration import scaled
from uqseg.calibration.doubt import DoubtSums
from uqseg.calibration.near import Near
from uqseg.calibration.record import Fit
from uqseg.calibration.scaling import Scaling, Voxels, fit_scaling
from uqseg.calibration.spool import put_aside, take_up
from uqseg.calibration.threshold import NO_CORRECTION, best_threshold, dice_by_threshold
from uqseg.data.masks import dilated
from uqseg.data.regrid import Regrid
from uqseg.sampling.accumulator import entropy
from uqseg.sampling.estimate import Estimate


def estimate_of(foreground):
    probabilities = torch.stack([1 - foreground, foreground])
    return Estimate(probabilities, {"entropy": entropy(probabilities)}, 0.1, "")


def drawn(probabilities, channels):
    return Voxels.drawn(probabilities, channels, np.bincount(channels, minlength=len(probabilities)))


def test_the_fit_undoes_a_known_temperature_and_bias():
    torch.manual_seed(0)
    logits = 1.5 * torch.randn(3, 200_000)
    channels = torch.multinomial(logits.softmax(0).T, 1)[:, 0].numpy()
    claimed = (2 * (logits - torch.tensor([[0], [-1.1], [0.4]]))).softmax(0).numpy()
    cases = map(drawn, np.split(claimed, 20, 1), np.split(channels, 20))
    scaling = fit_scaling(list(cases))
    assert scaling.temperature == pytest.approx(2, abs=0.03)
    assert scaling.bias == pytest.approx([-1.1, 0.4], abs=0.03)


@pytest.mark.parametrize("keep_dice", [False, True])
def test_a_bias_may_not_cost_the_masks_their_dice(keep_dice):
    foreground = np.repeat(np.float32([0.7, 0.01]), 1000)
    case = drawn(np.stack([1 - foreground, foreground]), (np.arange(2000) < 400).astype(int))
    scaled = fit_scaling([case] * 5, keep_dice=keep_dice)(torch.tensor([[0.3], [0.7]]))
    assert (scaled[1] > 0.5) == keep_dice


def test_a_class_that_no_held_out_case_holds_is_not_erased():
    probabilities = np.tile([[0.2], [0.3], [0.5]], 100).astype(np.float32)
    assert fit_scaling([drawn(probabilities, np.arange(100) % 2)]).bias[1] == 0
    assert fit_scaling([drawn(probabilities[:, :0], np.zeros(0, int))]) == Scaling(1, [0, 0])


@given(st.tuples(*[st.integers(1, 9)] * 3), st.tuples(*[st.integers(0, 10)] * 3))
def test_dilation_is_a_maximum_filter(shape, reach):
    mask = np.random.default_rng(0).random(shape) < 0.05
    expected = ndimage.maximum_filter(mask, [2 * side + 1 for side in reach], mode="constant")
    assert np.array_equal(dilated(torch.from_numpy(mask), reach), expected)


def test_scaling_fades_out_and_leaves_the_far_background_alone_however_often_it_runs(monkeypatch):
    foreground = torch.full((1, 1, 20), 0.1)
    foreground[..., 0] = 0.5
    estimate = estimate_of(foreground)
    monkeypatch.setattr(scaled, "_VOXELS_AT_ONCE", 3)
    step = scaled.ScaledToScanGridd(SimpleNamespace(fit=Fit({}, Scaling(1, [np.log(9)])), reach=[0, 0, 3]))
    data = {"pred": estimate, "regrid": Regrid((0, 1, 2), (), (1, 1, 20), (1, 1, 20))}
    assert step(data)["doubt"] == step(data)["doubt"]
    assert estimate.probabilities[1, 0, 0].tolist() == pytest.approx([0.9, 0.5, 0.5, 0.5, 0.4, 0.3, 0.2] + [0.1] * 13)
    assert estimate.maps["entropy"][0, 0, 1] == pytest.approx(1)


def test_an_estimate_that_waited_on_disk_gives_the_same_mask(tmp_path):
    torch.manual_seed(0)
    estimate = estimate_of(torch.rand(4, 30, 30) ** 400)
    near = Near.of(estimate, [0, 1, 1])
    put_aside(tmp_path / "a", estimate, near)
    again = take_up(tmp_path / "a", (4, 30, 30))
    for one in (estimate, again):
        own = Near.of(one, [0, 1, 1])
        own.write(own.scaled(Scaling(2, [0.7])), one)
    assert len(near.voxels) < 3600 and torch.equal(again.probabilities.argmax(0), estimate.probabilities.argmax(0))


def test_doubt():
    probabilities = torch.tensor([[0.2, 0.6, 0.9], [0.8, 0.4, 0.1], [0, 0, 0]])
    doubt = reduce(lambda sums, part: sums.plus(part, part), probabilities.split(2, 1), DoubtSums(2)).doubt(10, 0.3)
    assert doubt.spreads == pytest.approx([(0.16 + 0.24 + 0.09) / 10, 0])
    assert (doubt.expected_dice, doubt.highest) == pytest.approx((1.6 / 2.3, 0.8))


def test_a_speck_of_another_class_hardly_lowers_the_expected_dice():
    probabilities = torch.tensor([[0.0, 1, 0]] * 99 + [[0.45, 0, 0.55]] + [[0.6, 0, 0.4]] * 20).T
    assert DoubtSums(2).plus(probabilities, probabilities).doubt(120, 0).expected_dice == pytest.approx(0.991, abs=1e-3)


@pytest.mark.parametrize(("wrong_variance", "expected"), [(0.05, 10**-1.5), (0.02, NO_CORRECTION)])
def test_the_variance_threshold_is_the_highest_that_removes_the_errors(wrong_variance, expected):
    case = {"pred": np.uint8([1, 1, 1, 0]), "reference": np.uint8([1, 1, 0, 0])}
    case["maps"] = {"variance": np.array([0.02, 0.02, wrong_variance, 0])}
    assert best_threshold([dice_by_threshold(case)]) == pytest.approx(expected)
