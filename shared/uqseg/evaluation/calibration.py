"""Whether probabilities mean what they say. Lower is better for every score here."""

from typing import Any

import numpy as np

from .ranking import plain, ratio

BINS = 20
_VOXELS_AT_ONCE = 1 << 18
_SMALLEST_PROBABILITY = np.finfo(np.float32).eps  # float32 cannot tell 1 minus anything smaller from 1.


def binned(values: np.ndarray, outcomes: np.ndarray, width: float, last: int) -> np.ndarray:
    """(3, last + 1): each bin's voxels, sum of values and true outcomes. The last bin has no upper limit."""
    # Nearly all of a scan falls into the first bin, which is therefore found by subtraction.
    above = np.flatnonzero(values >= width)
    high = values[above].astype(np.float64)
    # A bin includes its upper edge, or a measure's very maximum would get a bin to itself.
    bins = np.clip(high / width - 1e-4, 1, last).astype(np.intp)
    sums = np.stack([np.bincount(bins, weights, last + 1) for weights in (None, high, outcomes[above])]).astype(float)
    sums[:, 0] = [values.size, values.sum(dtype=np.float64), np.count_nonzero(outcomes)] - sums.sum(1)
    return sums


class Calibration:
    """Sums over some voxels, taken one class at a time so that only one probability map is held."""

    def __init__(self) -> None:
        self.reliability: list[np.ndarray] = []
        self._squares = self._surprise = self._voxels = 0.0

    def add(self, channel: int, probability: np.ndarray, is_class: np.ndarray) -> None:
        """Take the next class. Both arrays are flat."""
        if channel:
            self.reliability.append(binned(probability, is_class, 1 / BINS, BINS - 1))
        self._voxels = probability.size
        for start in range(0, probability.size, _VOXELS_AT_ONCE):
            claimed, true = (values[start : start + _VOXELS_AT_ONCE] for values in (probability, is_class))
            self._squares += np.square(claimed - true).sum(dtype=np.float64)
            self._surprise -= np.log(np.maximum(claimed[true], _SMALLEST_PROBABILITY)).sum(dtype=np.float64)

    def scores(self) -> dict[str, Any]:
        return {
            "ece": plain(expected_error(np.array(self.reliability))),
            "brier": plain(ratio(self._squares, self._voxels)),
            "nll": plain(ratio(self._surprise, self._voxels)),
        }


def expected_error(reliability: np.ndarray) -> np.ndarray:
    """The ECE of `binned` sums (..., classes, 3, bins): each class's, as in MONAI, and then the mean over classes."""
    voxels, claimed, observed = np.moveaxis(reliability, -2, 0)
    return ratio(np.abs(claimed - observed).sum(-1), voxels.sum(-1)).mean(-1)


def mean_gap(reliability: np.ndarray) -> np.ndarray:
    """Each class's gap between probability and frequency, averaged over the bins in use without weights."""
    voxels, claimed, observed = np.moveaxis(reliability, -2, 0)
    return ratio((np.abs(claimed - observed) / np.maximum(voxels, 1)).sum(-1), np.count_nonzero(voxels, axis=-1))
