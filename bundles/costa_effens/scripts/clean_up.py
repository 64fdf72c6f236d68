"""Removing islands from a vessel mask."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from monai.transforms import Transform
from scipy import ndimage

from uqseg.options import as_flag


class CleanVesselsd(Transform):
    """Removes 26-connected pieces from the mask under `pred`.

    Args:
        smallest_island: in mm3. Nothing is removed by size where the spacing is unknown.
        largest_component: keep only the largest piece, as the paper does. That can drop a quarter of the vessels.
    """

    def __init__(self, smallest_island: float, largest_component: Any = False) -> None:
        self.smallest_island = smallest_island
        self.largest_component = as_flag(largest_component)

    @property
    def conditions(self) -> dict[str, Any]:
        return {"smallest_island": self.smallest_island, "largest_component": self.largest_component}

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        mask, regrid = data["pred"], data["regrid"]
        voxel, unit = data["scan"].grid.voxel_amount
        # In the network's axis order, ties between pieces fall alike however the file was stored.
        turned = regrid.turn(mask)
        vessels = np.nonzero(turned)
        if not vessels[0].size:
            return dict(data)
        pieces = ndimage.label(turned, np.ones((3, 3, 3)))[0][vessels]
        sizes = np.bincount(pieces)
        kept = sizes * voxel >= (self.smallest_island if unit == "mm3" else 0)
        if self.largest_component:
            kept &= np.arange(len(sizes)) == sizes.argmax()
        cleaned = np.zeros_like(turned)
        cleaned[vessels] = kept[pieces]
        return {**data, "pred": regrid.turn_back(cleaned)}
