"""How well a score puts the bad items first. Items that tie count as they would, on average, in a random order."""

from typing import Any

import numpy as np
from scipy.special import digamma


class Ranking:
    """Items from the highest score to the lowest.

    Other arguments hold one value an item on their last axis. Axes before it, such as bootstrap draws, are kept.
    A result is NaN where it is not defined.
    """

    def __init__(self, score: np.ndarray) -> None:
        self._order = np.argsort(score, kind="stable" if score.dtype == bool else None)[::-1]  # Stable is a radix sort.
        ranked = score[self._order]
        self._starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))

    def _by_rank(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[..., self._order], self._starts, axis=-1, dtype=np.float64)

    def detection(self, positives: np.ndarray, negatives: np.ndarray) -> dict[str, np.ndarray]:
        """The area under the ROC curve, and the average precision. An item counts as often as its value says."""
        hits, misses = self._by_rank(positives), self._by_rank(negatives)
        found, false_alarms = hits.cumsum(-1), misses.cumsum(-1)
        precision = found / np.maximum(found + false_alarms, 1)
        return {
            "auroc": ratio((misses * (found - hits / 2)).sum(-1), found[..., -1] * false_alarms[..., -1]),
            "average_precision": ratio((hits * precision).sum(-1), found[..., -1]),
        }

    def left_after_removing(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The sum of `values` (items,) that is left once each share of the items is removed, from the top."""
        items, removed = len(self._order), np.append(0, self._by_rank(values).cumsum())
        return removed[-1] - np.interp(shares * items, np.append(self._starts, items), removed)

    def aurc(self, risks: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The area under the risk-coverage curve: the mean, over k, of the mean risk of the k lowest-scored items."""
        sizes, sums = (self._by_rank(values)[..., ::-1] for values in (counts, counts * risks))
        ends = sizes.cumsum(-1)
        total = ends[..., -1:]

        def weight_of_first(items: np.ndarray) -> np.ndarray:
            # The i-th item enters the means from the i-th on, so it weighs 1/i + ... + 1/total.
            return items * (digamma(total + 1) - digamma(items + 1) + 1)

        weights = weight_of_first(ends) - weight_of_first(ends - sizes)
        return ratio((weights * sums / np.maximum(sizes, 1)).sum(-1), total[..., 0])


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """NaN where `whole` is 0."""
    return np.divide(part, np.where(np.asarray(whole) > 0, whole, np.nan))


def plain(values: np.ndarray | float) -> Any:
    """Numbers as JSON can hold them, with None for NaN."""
    array = np.asarray(values, np.float64)
    return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]
