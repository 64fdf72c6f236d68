"""The paper's correction: vessel voxels that the members disagree on become background."""

from collections.abc import Mapping
from typing import Any

from monai.transforms import Transform

from uqseg.errors import UqsegError
from uqseg.options import as_names
from uqseg.sampling.methods import Method


class CorrectByVarianced(Transform):
    """Sets the voxels of `pred` whose variance is above `threshold` to background; `none` changes nothing."""

    def __init__(self, threshold: Any = None) -> None:
        self.threshold = None if threshold == "none" else threshold

    def measures_needed(self, measures: Any, method: Method) -> list[str]:
        """The user's `measures`, with the variance if the correction needs it."""
        if self.threshold is None:
            return as_names(measures)
        if method.samples == 1:
            raise UqsegError(
                f"--variance_threshold needs several samples, but {method.name} gives one here. "
                "Raise --samples, or use --method tta or an ensemble."
            )
        return [*as_names(measures), "variance"]

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if self.threshold is None:
            return dict(data)
        return {**data, "pred": data["pred"] * (data["maps"]["variance"] <= self.threshold)}
