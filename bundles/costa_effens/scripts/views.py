"""The projections that pages show."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from uqseg.data.classes import UNLABELLED
from uqseg.results.pictures import View, other_maps, to_unit_range
from uqseg.results.viewer import Slicing

_PROJECTIONS = {
    "Axial (front at the top, patient's right on the right)": 2,
    "Coronal (patient's right on the right)": 1,
    "Sagittal (front on the right)": 0,
}


def projection_views(case: Mapping[str, Any], axes: Collection[int] = (0, 1, 2)) -> list[View]:
    """Maximum projections along the three axes.

    A ray's uncertainty is that of its most vessel-like voxel, so it says how sure the projected mask is. The ray's
    maximum would light up every vessel, since each has an edge somewhere along it.
    """
    # From -1 for certain background, through 0 for one bit, to 1 for certain vessel.
    lean = case["maps"]["entropy"] - 1
    np.negative(lean, out=lean, where=case["pred"] > 0)
    return [
        _view(case, axis, 1 - np.abs(_projected(case, lean, axis)), title)
        for title, axis in _PROJECTIONS.items()
        if axis in axes
    ]


def projection_example(case: Mapping[str, Any]) -> View:
    """The axial projection."""
    return projection_views(case, axes=[2])[0]


def axial_slicing(case: Mapping[str, Any]) -> Slicing:
    """From the feet up."""
    regrid, (width, height, _) = case["regrid"], _extent(case)
    mirrored = tuple(sorted({2 - axis for axis in regrid.mirrored} ^ {1}))
    note = "Axial, with the front at the top and the patient's right on the right."
    return Slicing("Slice", regrid.axes[::-1], mirrored, height / width, (0, 99.95), note)


def _extent(case: Mapping[str, Any]) -> np.ndarray:
    """Along R, A and S."""
    grid = case["scan"].grid
    return ((np.ones(3) if grid.spacing is None else grid.spacing) * grid.shape)[list(case["regrid"].axes)]


def _projected(case: Mapping[str, Any], voxels: np.ndarray, axis: int) -> np.ndarray:
    return np.rot90(case["regrid"].turn(voxels).max(axis))


def _view(case: Mapping[str, Any], axis: int, uncertainty: np.ndarray, title: str) -> View:
    width, height = np.delete(_extent(case), axis)
    grey = _projected(case, case["scan"].voxels, axis)
    mask, reference = _projected(case, case["pred"], axis), None
    if "reference" in case:
        reference = _projected(case, case["reference"], axis)
        if (unlabelled := case.get("unlabelled")) is not None:
            # A ray says nothing if it has no label at all, or if all that was found along it has none.
            judged = _projected(case, ~unlabelled & (case["pred"] > 0), axis) | (mask == 0)
            reference = np.where(judged & _projected(case, ~unlabelled, axis), reference, np.uint8(UNLABELLED))
    return View(
        title=title,
        grey=to_unit_range(grey, *np.percentile(grey, [0, 99.8])),
        mask=mask,
        uncertainty=uncertainty,
        reference=reference,
        aspect=height / width,
        other_maps={name: _projected(case, values, axis) for name, values in other_maps(case).items()},
    )
