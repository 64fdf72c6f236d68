"""The projections that a case page shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqseg.results.pictures import View, to_unit_range

_PROJECTIONS = {
    "Axial (front at the top, patient's right on the right)": 2,
    "Coronal (patient's right on the right)": 1,
    "Sagittal (front on the right)": 0,
}


def projection_views(case: Mapping[str, Any]) -> list[View]:
    """Maximum projections along the three axes.

    A ray's uncertainty is that of its most vessel-like voxel, so it says how sure the projected mask is. The ray's
    maximum would light up every vessel, since each has an edge somewhere along it.
    """
    scan, regrid = case["scan"], case["regrid"]
    spacing = np.ones(3) if scan.grid.spacing is None else scan.grid.spacing
    extent = (spacing * scan.grid.shape)[list(regrid.axes)]

    # From -1 for certain background, through 0 for one bit, to 1 for certain vessel.
    lean = (1 - case["maps"]["entropy"]) * (2 * case["pred"].astype(np.float32) - 1)

    def view(title: str, axis: int) -> View:
        def projected(voxels: np.ndarray) -> np.ndarray:
            return np.rot90(regrid.turn(voxels).max(axis))

        grey = projected(scan.voxels)
        width, height = np.delete(extent, axis)
        return View(
            title=title,
            grey=to_unit_range(grey, *np.percentile(grey, [0, 99.8])),
            mask=projected(case["pred"]),
            uncertainty=1 - np.abs(projected(lean)),
            reference=projected(case["reference"]) if "reference" in case else None,
            aspect=height / width,
        )

    return [view(title, axis) for title, axis in _PROJECTIONS.items()]
