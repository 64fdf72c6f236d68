"""From an estimate to the scan's grid, by way of the scaled probabilities."""

from collections.abc import Mapping
from typing import Any

from ..options import as_flag
from ..results.postprocess import ToScanGridd
from .doubt import DoubtSums
from .in_use import Calibration
from .near import Near, nearness

_VOXELS_AT_ONCE = 1 << 21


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
        estimate, regrid = data["pred"], data["regrid"]
        # The estimate notes how far this has come, since a GPU that runs out of memory hands the rest to the CPU.
        notes, probabilities = estimate.notes, estimate.probabilities
        if "done" not in notes:
            mask = None if self.calibrated_mask else regrid.mask_to_scan(probabilities)
            steps, sums = nearness(probabilities, self.calibration.reach), DoubtSums(len(probabilities) - 1)
            notes |= {"mask": mask, "steps": steps, "sums": sums, "done": 0}
        for start in range(notes["done"], probabilities[0].numel(), _VOXELS_AT_ONCE):
            near = Near.among(estimate, notes["steps"][start : start + _VOXELS_AT_ONCE], start)
            scaled = near.scaled(fit.scaling)
            sums = notes["sums"].plus(scaled, scaled if self.calibrated_mask else near.raw)
            near.write(scaled, estimate)
            notes |= {"sums": sums, "done": start + _VOXELS_AT_ONCE}
        notes["steps"] = None
        mask = regrid.mask_to_scan(probabilities) if self.calibrated_mask else notes["mask"]
        return self.with_mask(data, mask) | {"doubt": notes["sums"].doubt(probabilities[0].numel(), estimate.score)}
