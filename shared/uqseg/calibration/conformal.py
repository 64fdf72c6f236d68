"""Split conformal quantiles, with one score for each patient."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction


def patient_scores(scores: Iterable[tuple[str, float]]) -> list[float]:
    """Each patient's highest score, in rising order. A patient's scans are not independent."""
    highest: dict[str, float] = {}
    for patient, score in scores:
        highest[patient] = max(score, highest.get(patient, score))
    return sorted(highest.values())


def patients_needed(level: float) -> int:
    share = Fraction(str(level))  # In floating point, 0.9 / 0.1 is a little above 9.
    return math.ceil(share / (1 - share))


def quantile(rising: Sequence[float], level: float) -> float | None:
    """The bound that a new patient's score stays within with probability `level`; None if there are too few."""
    rank = math.ceil((len(rising) + 1) * Fraction(str(level)))
    return rising[rank - 1] if rank <= len(rising) else None
