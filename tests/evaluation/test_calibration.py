import monai.metrics
import numpy as np
import pytest
import torch
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from uqseg.evaluation.calibration import BINS, Calibration, binned, mean_gap


def calibrated(probabilities, labels):
    calibration = Calibration()
    for channel, values in enumerate(probabilities):
        calibration.add(channel, values, labels == channel)
    return calibration


@pytest.fixture
def voxels():
    generator = np.random.default_rng(0)
    return generator.dirichlet([2, 0.3, 0.3], 3000).T.astype(np.float32), generator.choice(3, 3000, p=[0.7, 0.2, 0.1])


def test_scores_worked_out_on_paper():
    fluid = np.array([0.0, 0.01, 0.82, 0.84, 1.0], np.float32)
    scores = calibrated([1 - fluid, fluid], np.array([0, 0, 1, 0, 1])).scores()
    assert scores == pytest.approx(
        {
            "ece": (0.01 + 0.66) / 5,
            "brier": 2 * (0.01**2 + 0.18**2 + 0.84**2) / 5,
            "nll": -np.log(0.99 * 0.82 * 0.16) / 5,
        }
    )


def test_log_likelihood_and_the_unweighted_gap_match_scikit_learn(voxels):
    probabilities, labels = voxels
    calibration = calibrated(probabilities, labels)
    assert calibration.scores()["nll"] == pytest.approx(log_loss(labels, probabilities.T), rel=1e-4)
    gaps = [np.abs(np.subtract(*calibration_curve(labels == c, probabilities[c], n_bins=BINS))).mean() for c in (1, 2)]
    assert mean_gap(np.array(calibration.reliability)) == pytest.approx(gaps, rel=1e-5)


@pytest.mark.skipif(not hasattr(monai.metrics, "CalibrationErrorMetric"), reason="needs MONAI 1.6")
def test_the_calibration_error_matches_monai(voxels):
    probabilities, labels = voxels
    metric = monai.metrics.CalibrationErrorMetric(num_bins=BINS, include_background=False)
    metric(torch.from_numpy(probabilities).contiguous()[None], torch.eye(3)[:, labels][None])
    assert calibrated(probabilities, labels).scores()["ece"] == pytest.approx(metric.aggregate().item(), rel=1e-4)


def test_no_voxels_give_no_scores_and_a_sure_error_a_finite_one():
    assert calibrated(np.zeros((2, 0), np.float32), np.zeros(0)).scores() == dict.fromkeys(("ece", "brier", "nll"))
    assert calibrated(np.eye(2, 1, dtype=np.float32), np.ones(1)).scores()["nll"] == pytest.approx(23 * np.log(2))


def test_one_bit_shares_the_last_bin_below_it():
    entropy = np.array([0.998, 1, np.nextafter(np.float32(1), np.float32(2))], np.float32)
    assert np.flatnonzero(binned(entropy, np.zeros(3, bool), 0.005, 400)[0]).tolist() == [199]
