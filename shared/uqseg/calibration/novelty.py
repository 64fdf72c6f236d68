"""How unlike the training scans a scan's features are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .conformal import patient_scores, quantile

FALSE_ALARMS = 0.05
LEAST_PATIENTS = 6
_DIRECTIONS = 24
_FOLDS = 10
_SHRINKAGE = 0.003  # Added to every variance, in units of one feature's.

Described = tuple[str, np.ndarray]  # A patient, and the features (pieces, features) of one of their scans


@dataclass(frozen=True)
class Novelty:
    """A Gaussian over standardised features, with a variance for each main direction and one for all others.

    Attributes:
        threshold: the distance above which a scan is flagged.
        approximate: it rests on cross-validated training patients, since calibration patients were too few.
    """

    mean: list[float]
    scale: list[float]
    directions: list[list[float]]
    variances: list[float]
    other_variance: float
    threshold: float = 0.0
    approximate: bool = False

    @classmethod
    def fit(cls, known: Sequence[Described], calibration: Sequence[Described]) -> "Novelty | None":
        patients = sorted({patient for patient, _ in known})
        if len(patients) < LEAST_PATIENTS:
            return None
        whole = _gaussian(known)
        scores = [(patient, whole.distance(features)) for patient, features in calibration]
        if (threshold := quantile(patient_scores(scores), 1 - FALSE_ALARMS)) is not None:
            return replace(whole, threshold=threshold)
        for fold in range(min(_FOLDS, len(patients))):
            held = set(patients[fold::_FOLDS])
            others = _gaussian([scan for scan in known if scan[0] not in held])
            scores += [(patient, others.distance(features)) for patient, features in known if patient in held]
        rising = patient_scores(scores)
        return replace(whole, threshold=quantile(rising, 1 - FALSE_ALARMS) or rising[-1], approximate=True)

    def distance(self, features: np.ndarray) -> float:
        """The pieces' median Mahalanobis distance, over the root of the number of features."""
        standard = (features - self.mean) / self.scale
        along = standard @ np.array(self.directions).T
        rest = np.maximum((standard**2).sum(1) - (along**2).sum(1), 0)
        squares = (along**2 / self.variances).sum(1) + rest / self.other_variance
        return float(np.median(np.sqrt(squares / len(self.mean))))


def _gaussian(scans: Sequence[Described]) -> Novelty:
    pieces = np.concatenate([features for _, features in scans])
    mean, spread = pieces.mean(0), pieces.std(0)
    # A dead channel would otherwise magnify rounding.
    scale = np.maximum(spread, max(0.05 * np.median(spread), 1e-6))
    _, singular, directions = np.linalg.svd((pieces - mean) / scale, full_matrices=False)
    variances, kept = singular**2 / len(pieces), max(min(_DIRECTIONS, len(singular) // 2), 1)
    other = float(variances[kept:].sum()) / (len(mean) - kept) + _SHRINKAGE
    main = directions[:kept].round(7).tolist(), (variances[:kept] + _SHRINKAGE).tolist()
    return Novelty(mean.tolist(), scale.tolist(), *main, other)
