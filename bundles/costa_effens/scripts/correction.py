"""The paper's correction: vessel voxels that the members disagree on become background."""

from collections.abc import Mapping
from typing import Any

from monai.transforms import Transform

from uqseg.calibration.in_use import Calibration
from uqseg.calibration.record import Fit
from uqseg.calibration.threshold import NO_CORRECTION
from uqseg.errors import UqsegError
from uqseg.options import as_names
from uqseg.sampling.methods import Method


class CorrectByVarianced(Transform):
    """Sets the voxels of `pred` whose variance is above `threshold` to background.

    Args:
        threshold: `none` changes nothing, and `auto` takes the calibration's.
    """

    def __init__(self, threshold: Any = None, calibration: Calibration | None = None) -> None:
        self.threshold = None if threshold == "none" else threshold
        self.calibration = calibration

    @property
    def conditions(self) -> dict[str, Any]:
        return {"variance_threshold": "none" if self.threshold is None else self.threshold}

    def measures_needed(self, measures: Any, method: Method) -> list[str]:
        """The user's `measures`, with the variance if the correction may need it."""
        if self.threshold == "auto":
            fits = self.calibration.saved if self.calibration else []
            needed = any(_cuts(fit) and fit.conditions["samples"] == method.samples for fit in fits)
        elif (needed := self.threshold is not None) and method.samples == 1:
            raise UqsegError(
                f"--variance_threshold needs several samples, but {method.name} gives one here. "
                "Raise --samples, or use --method tta or an ensemble."
            )
        return as_names(measures) + ["variance"] * needed

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        threshold = self.threshold
        if threshold == "auto":
            fit = self.calibration.fit if self.calibration else None
            threshold = fit.variance_threshold if fit and _cuts(fit) else None
        if threshold is None:
            return dict(data)
        return {**data, "pred": data["pred"] * (data["maps"]["variance"] <= threshold)}


def _cuts(fit: Fit) -> bool:
    return fit.variance_threshold not in (None, NO_CORRECTION)
