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
    """Maximum projections along the three axes."""
    scan, regrid = case["scan"], case["regrid"]
    spacing = np.ones(3) if scan.grid.spacing is None else scan.grid.spacing
    extent = (spacing * scan.grid.shape)[list(regrid.axes)]

    def view(title: str, axis: int) -> View:
        def projected(voxels: np.ndarray) -> np.ndarray:
            return np.rot90(regrid.turn(voxels).max(axis))

        grey = projected(scan.voxels)
        width, height = np.delete(extent, axis)
        return View(
            title=title,
            grey=to_unit_range(grey, *np.percentile(grey, [0, 99.8])),
            mask=projected(case["pred"]),
            uncertainty=projected(case["maps"]["entropy"]),
            reference=projected(case["reference"]) if "reference" in case else None,
            aspect=height / width,
        )

    return [view(title, axis) for title, axis in _PROJECTIONS.items()]
