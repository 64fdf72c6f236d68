"""Intervals from resampling patients, since one patient's scans are not independent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .ranking import plain, ratio

_DRAWS = 2000


class Bootstrap:
    """`counts` (draws, cases) says how often each draw holds each case. The first draw is the data themselves.

    The draws depend only on the patients, so those of two methods on the same cases are paired.
    """

    def __init__(self, cases: Sequence[Mapping[str, Any]]) -> None:
        people, self._person = np.unique([case["patient"] or case["case"] for case in cases], return_inverse=True)
        self.patients = len(people)
        drawn = np.random.default_rng(0).multinomial(len(people), np.full(len(people), 1 / len(people)), _DRAWS)
        self.counts = np.vstack([np.ones(len(people)), drawn])[:, self._person]

    def figure(self, name: str, draws: np.ndarray, used: Any = slice(None)) -> dict[str, Any]:
        """A statistic and its 95% interval, from its value in each draw and the cases that it `used`."""
        defined = draws[1:][np.isfinite(draws[1:])]
        enough = np.isfinite(draws[0]) and defined.size and len(set(self._person[used])) > 1
        interval = np.percentile(defined, [2.5, 97.5]).tolist() if enough else None
        return {name: plain(draws[0]), f"{name}_interval_95": interval}

    def means(self, values: Sequence[float | None]) -> np.ndarray:
        """Each draw's mean over the cases that have a value."""
        numbers = np.array(values, np.float64)
        used = np.isfinite(numbers)
        return ratio(self.counts[:, used] @ numbers[used], self.counts[:, used].sum(1))

    def mean(self, name: str, values: Sequence[float | None]) -> dict[str, Any]:
        return self.figure(name, self.means(values), np.isfinite(np.array(values, np.float64)))
