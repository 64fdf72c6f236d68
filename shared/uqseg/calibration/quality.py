"""Estimating a mask's Dice without its label, and the estimate below which a case needs review."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .doubt import Doubt
from .held_out import HeldOut

_PRIOR = np.array([1.0, 0.0, 0.0])  # Calibrated probabilities expect the right Dice.
_PRIOR_WEIGHTS = np.array([0.2, 0.2, 1.0])  # About as much as one patient says of each term.


@dataclass(frozen=True)
class Quality:
    """
    Attributes:
        weights: 1 minus the Dice is taken as their sum with 1 minus the expected Dice, the score, and 1.
        empty_right: how often an empty mask is right, by the rule of succession over the held-out ones.
        held_out: the estimate and the true Dice of each held-out case, from the highest estimate down.
    """

    weights: list[float]
    empty_right: float
    held_out: list[list[float]]

    @classmethod
    def fit(cls, cases: Sequence[HeldOut]) -> "Quality":
        """By least squares, with each patient counting once. No weight is negative: more doubt is never better."""
        from scipy.optimize import nnls

        masked = [case for case in cases if any(case.found)]
        scans = Counter(case.patient for case in masked)
        shares = np.array([scans[case.patient] ** -0.5 for case in masked])
        terms = np.array([_terms(case.doubt) for case in masked]).reshape(-1, len(_PRIOR)) * shares[:, None]
        risks = np.array([1 - case.dice for case in masked]) * shares
        weights, _ = nnls(np.vstack([terms, np.diag(_PRIOR_WEIGHTS)]), np.append(risks, _PRIOR * _PRIOR_WEIGHTS))
        empty = [case.dice for case in cases if not any(case.found)]
        quality = cls(weights.tolist(), (sum(empty) + 1) / (len(empty) + 2), [])
        pairs = ([quality.estimate(case.doubt, empty=not any(case.found)), case.dice] for case in cases)
        return replace(quality, held_out=sorted(pairs, reverse=True))

    def estimate(self, doubt: Doubt, *, empty: bool) -> float:
        """An empty mask's Dice is 1 or 0, so its estimate is the chance that it is right."""
        if empty:
            return min(self.empty_right, 1 - doubt.highest)
        return max(1 - float(np.dot(self.weights, _terms(doubt))), 0.0)

    def least_accepted(self, risk: float) -> float:
        """1 minus `risk`, raised until the held-out cases that it accepts fall short of a Dice of 1 by no more."""
        estimates, dice = np.array(self.held_out).T
        bound = 1 - risk
        while (accepted := estimates >= bound).any() and 1 - dice[accepted].mean() > risk:
            bound = float(np.nextafter(estimates[accepted].min(), 2))
        return bound


def _terms(doubt: Doubt) -> list[float]:
    return [1 - (doubt.expected_dice or 0), doubt.score, 1]
