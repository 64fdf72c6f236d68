"""From an estimate to the scan's grid, by way of the scaled probabilities."""

from collections.abc import Mapping
from typing import Any

from ..options import as_flag
from ..results.postprocess import ToScanGridd
from .doubt import Doubt
from .in_use import Calibration
from .near import Near


class ScaledToScanGridd(ToScanGridd):
    """Where a calibration applies, it scales the estimate in place and adds the case's `doubt`.

    Args:
        calibrated_mask: the mask follows the scaled probabilities.
    """

    def __init__(self, calibration: Calibration, probabilities: Any = False, calibrated_mask: Any = True) -> None:
        super().__init__(probabilities)
        self.calibration = calibration
        self.calibrated_mask = as_flag(calibrated_mask)

    @property
    def conditions(self) -> dict[str, Any]:
        return {"calibrated_mask": self.calibrated_mask}

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if not (fit := self.calibration.fit):
            return super().__call__(data)
        estimate = data["pred"]
        near = Near.of(estimate, self.calibration.reach)
        scaled = near.scaled(fit.scaling)
        masked_by = scaled if self.calibrated_mask else near.raw
        near.write(masked_by, estimate)
        mask = data["regrid"].mask_to_scan(estimate.probabilities)
        if not self.calibrated_mask:
            near.write(scaled, estimate)
        doubt = Doubt.of(scaled, masked_by, estimate.probabilities[0].numel(), estimate.score)
        return self.with_mask(data, mask) | {"doubt": doubt}
