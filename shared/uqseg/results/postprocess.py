"""Dictionary transforms from an `Estimate` to a mask, maps and scores on the scan's own grid."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from monai.transforms import Compose, Transform

from ..data.classes import Classes
from ..options import as_flag
from .scores import class_counts, score_case


class ToScanGridd(Transform):
    """Replaces the estimate under `pred` by the mask, as channel indices, and adds `maps` and the `estimate`.

    Args:
        probabilities: also add `probabilities`, shaped (x, y, z, classes).
    """

    def __init__(self, probabilities: Any = False) -> None:
        self.probabilities = as_flag(probabilities)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return self.with_mask(data, data["regrid"].mask_to_scan(data["pred"].probabilities))

    def with_mask(self, data: Mapping[str, Any], mask: np.ndarray) -> dict[str, Any]:
        estimate, regrid = data["pred"], data["regrid"]
        result = {
            **data,
            "pred": mask,
            "maps": {name: regrid.map_to_scan(values) for name, values in estimate.maps.items()},
            "estimate": estimate,
        }
        if self.probabilities:
            result["probabilities"] = np.stack([regrid.map_to_scan(values) for values in estimate.probabilities], -1)
        return result


class Measured(Transform):
    """Adds each class's `amounts` and their `unit`; with a label, also `reference` (as channels) and `metrics`.

    Slices that give no volume also get `amounts_by_slice`.
    """

    conditions: ClassVar[dict[str, Any]] = {}

    def __init__(self, classes: Classes) -> None:
        self.classes = classes

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        grid, names = data["scan"].grid, self.classes.names
        size, unit = grid.voxel_amount
        counts = class_counts(data["pred"], self.classes.channels)
        result = {**data, "amounts": dict(zip(names, (counts * size).tolist(), strict=True)), "unit": unit}
        if grid.areas_only and grid.shape[grid.slice_axis] > 1:
            slices = np.moveaxis(data["pred"], grid.slice_axis, 0)
            areas = size * np.array([class_counts(mask, self.classes.channels) for mask in slices])
            result["amounts_by_slice"] = dict(zip(names, areas.T.tolist(), strict=True))
        if "label_path" in data:
            result["reference"] = self.classes.to_channels(data["label"], data["label_path"])
            result["metrics"] = score_case(scored_mask(data), result["reference"], names, size)
            if data.get("unlabelled") is not None:
                result["labelled_share"] = 1 - float(data["unlabelled"].mean())
        return result


def without_reports(postprocessing: Any) -> Compose:
    """The steps that make and measure the mask."""
    steps = getattr(postprocessing, "transforms", [postprocessing])
    return Compose([step for step in steps if not getattr(step, "only_reports", False)])


def scored_mask(data: Mapping[str, Any]) -> np.ndarray:
    """The mask, cleared where there is no label."""
    return data["pred"] if data.get("unlabelled") is None else data["pred"] * ~data["unlabelled"]
