"""What a calibration says about one case: intervals, an estimated Dice, and flags with their reasons."""

from collections.abc import Mapping
from typing import Any, ClassVar

from monai.transforms import Transform

from ..console import counted
from .conformal import patients_needed
from .held_out import amount_kind, scan_amount
from .in_use import Calibration
from .intervals import Intervals
from .record import Fit

UNFAMILIAR = "The scan is unlike those that the model was trained on."
_UNCALIBRATED = dict.fromkeys(("intervals", "estimated_dice", "review", "out_of_distribution"))


class Judged(Transform):
    """Follows `Measured`, and adds the `decisions` that go into the summary.

    Args:
        level: the share of the patients that the intervals should cover.
        risk: the most by which an unreviewed mask's Dice may be expected to fall short of 1.
    """

    conditions: ClassVar[dict[str, Any]] = {}
    only_reports = True

    def __init__(self, calibration: Calibration, level: float, risk: float) -> None:
        self.calibration = calibration
        self.level = level
        self.risk = risk

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        fit = self.calibration.fit
        if not (fit and fit.quality and fit.intervals):
            status = {"calibrated": False, "calibration": {"why_not": self.calibration.why_not}}
            return {**data, "decisions": status | _UNCALIBRATED}
        novelty, empty = _novelty(fit, data), not any(data["amounts"].values())
        unfamiliar = bool(novelty["flag"])
        dice, least = fit.quality.estimate(data["doubt"], empty=empty), fit.quality.least_accepted(self.risk)
        reasons = [UNFAMILIAR] * unfamiliar + [self._shortfall(dice, least, empty)] * (dice < least)
        decisions = {
            "calibrated": True,
            "calibration": {
                "temperature": fit.scaling.temperature,
                "bias": dict(zip(data["amounts"], fit.scaling.bias, strict=True)),
                **({} if fit.variance_threshold is None else {"variance_threshold": fit.variance_threshold}),
                "mask_follows": fit.conditions["calibrated_mask"],
                "patients": fit.patients,
                "simulated": fit.simulated,
            },
            "intervals": {
                name: self._interval(fit.intervals, data, index, amount, unfamiliar)
                for index, (name, amount) in enumerate(data["amounts"].items())
            },
            "estimated_dice": dice,
            "review": {"flag": bool(reasons), "reason": " ".join(reasons), "risk": self.risk, "least_dice": least},
            "out_of_distribution": novelty,
        }
        return {**data, "decisions": decisions}

    def _shortfall(self, dice: float, least: float, empty: bool) -> str:
        if empty:
            return f"Nothing was found, and the held-out scans give that only a {dice:.0%} chance of being right."
        digits = next((digits for digits in range(2, 6) if round(dice, digits) < round(least, digits)), 6)
        return (
            f"The estimated Dice of {dice:.{digits}f} is below the {least:.{digits}f} "
            f"that a risk of {self.risk:g} asks for."
        )

    def _interval(
        self, intervals: Intervals, data: Mapping[str, Any], index: int, amount: float, unfamiliar: bool
    ) -> dict[str, Any]:
        grid, interval = data["scan"].grid, intervals.around(data["doubt"], index, self.level)
        if interval is None:
            note = too_few_patients(intervals.patients, self.level)
            facts = {"patients": intervals.patients, "patients_needed": patients_needed(self.level), "note": note}
            return {"level": self.level, "low": None, "high": None, "guaranteed": False, "approximate": False} | facts
        doubts = {
            "Not guaranteed, since the scan is out of distribution.": unfamiliar,
            f"Not guaranteed, since the model was calibrated on {intervals.kinds[0]}.": (
                amount_kind(grid) not in intervals.kinds
            ),
            "Approximate, since it is cross-validated.": interval.approximate,
        }
        notes = [note for note, applies in doubts.items() if applies]
        if not interval.by_class:
            notes.append("Few calibration patients hold this class, so the level is over all patients and classes.")
        margin = interval.margin * scan_amount(grid)
        return {
            "level": self.level,
            "low": max(amount - margin, 0.0),
            "high": min(amount + margin, scan_amount(grid)),
            "guaranteed": not any(doubts.values()),
            "approximate": interval.approximate,
            "patients": interval.patients,
            "note": " ".join(notes),
        }


def too_few_patients(patients: int, level: float) -> str:
    return (
        f"A {100 * level:g}% interval needs {counted(patients_needed(level), 'calibration patient')} with whole "
        f"labels, and there {'is' if patients == 1 else 'are'} {patients}. Add patients, lower --level, or calibrate "
        "with --folds 5 for an approximate one."
    )


def _novelty(fit: Fit, data: Mapping[str, Any]) -> dict[str, Any]:
    features = data["estimate"].features
    if fit.novelty is None or features is None:
        return {"flag": None, "note": "Calibration had too few training and validation patients to tell."}
    distance, threshold = fit.novelty.distance(features), fit.novelty.threshold
    facts = {"score": distance, "threshold": threshold, "approximate": fit.novelty.approximate}
    return {"flag": distance > threshold} | facts
