"""Conformal intervals for each class's amount, whose width follows the case's own uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .conformal import patient_scores, quantile
from .doubt import Doubt
from .held_out import HeldOut

_FLOOR = 0.25  # Of the typical spread. Without it, a structure that was wholly missed would have no finite score.
_LEAST_FLOOR = 1e-6


@dataclass(frozen=True)
class Scores:
    """Patients' errors, each over its case's spread plus the floor.

    Attributes:
        by_class: of the patients who hold the class, so that those without it cannot make up the coverage.
        overall: each patient's highest, over all classes.
        approximate: some come from the models of folds.
    """

    by_class: list[list[float]]
    overall: list[float]
    approximate: bool

    @classmethod
    def of(cls, cases: Sequence[HeldOut], floors: list[float], *, approximate: bool) -> "Scores":
        errors = [(c, np.abs(np.subtract(c.true, c.found)) / np.add(c.doubt.spreads, floors)) for c in cases]
        by_class = [
            patient_scores((case.patient, float(error[index])) for case, error in errors if case.true[index])
            for index in range(len(floors))
        ]
        return cls(by_class, patient_scores((case.patient, float(error.max())) for case, error in errors), approximate)


@dataclass(frozen=True)
class Interval:
    """`margin` is a share of the scan. It rests on so many `patients`, who all hold the class if `by_class`."""

    margin: float
    patients: int
    by_class: bool
    approximate: bool


@dataclass(frozen=True)
class Intervals:
    """
    Attributes:
        scores: the calibration patients' alone, and then, with folds, theirs and the training patients'.
        kinds: of the scans behind the scores.
    """

    floors: list[float]
    scores: list[Scores]
    kinds: list[str]

    @classmethod
    def fit(cls, tuning: Sequence[HeldOut], calibration: Sequence[HeldOut], folds: Sequence[HeldOut]) -> "Intervals":
        """`tuning` sets the floors, so that the calibration patients set nothing but the quantile."""
        floors = fit_floors(tuning)
        calibration, folds = ([case for case in cases if case.whole] for cases in (calibration, folds))
        scores = [Scores.of(calibration, floors, approximate=False)]
        scores += [Scores.of([*calibration, *folds], floors, approximate=True)] if folds else []
        return cls(floors, scores, sorted({case.kind for case in (*calibration, *folds)}))

    @property
    def patients(self) -> int:
        return len(self.scores[-1].overall)

    def around(self, doubt: Doubt, index: int, level: float) -> Interval | None:
        """For the class of this index, from the strongest kind of scores that has enough patients."""
        for by_class in (True, False):
            for scores in self.scores:
                rising = scores.by_class[index] if by_class else scores.overall
                if (bound := quantile(rising, level)) is not None:
                    margin = bound * (doubt.spreads[index] + self.floors[index])
                    return Interval(margin, len(rising), by_class, scores.approximate)
        return None


def fit_floors(cases: Sequence[HeldOut]) -> list[float]:
    """A share of each class's median spread, in the cases that hold it. A class that none holds borrows from all."""
    spreads, held = np.array([case.doubt.spreads for case in cases]), np.array([case.true for case in cases]) > 0
    held &= spreads > 0
    if not held.any():
        return [_LEAST_FLOOR] * held.shape[1]
    typical = [own[has] if has.any() else spreads[held] for own, has in zip(spreads.T, held.T, strict=True)]
    return [_FLOOR * float(np.median(values)) for values in typical]
