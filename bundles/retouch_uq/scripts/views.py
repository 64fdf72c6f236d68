"""The B-scans that pages show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqseg.results.pictures import View, other_maps, shown_reference, to_unit_range
from uqseg.results.viewer import Slicing

_PERCENTILES = (1, 99.9)


def bscan_views(case: Mapping[str, Any]) -> list[View]:
    """The B-scans with the most fluid and the most uncertainty, and the central one."""
    mask, entropy = (_as_stored(case, values) for values in (case["pred"], case["maps"]["entropy"]))
    count = len(mask)
    fluid, doubt = np.count_nonzero(mask, axis=(1, 2)), entropy.sum((1, 2))
    reasons: dict[int, list[str]] = {}
    for reason, amounts in (("most fluid", fluid), ("most uncertainty", doubt)):
        if amounts.max() >= 1:
            reasons.setdefault(int(amounts.argmax()), []).append(reason)
    reasons.setdefault(count // 2, []).append("central")

    return [
        _view(case, index, "B-scan" if count == 1 else f"B-scan {index + 1} of {count} ({', '.join(why)})")
        for index, why in reasons.items()
    ]


def bscan_example(case: Mapping[str, Any]) -> View:
    """The B-scan with the most labelled fluid, which is the same for every method."""
    return _view(case, int(np.count_nonzero(_as_stored(case, case["reference"]), axis=(1, 2)).argmax()), "")


def bscan_slicing(case: Mapping[str, Any]) -> Slicing:
    """In the file's order."""
    regrid = case["regrid"]
    return Slicing("B-scan", regrid.axes, tuple(set(regrid.mirrored) - {0}), _aspect(case), _PERCENTILES)


def _aspect(case: Mapping[str, Any]) -> float:
    grid, (_, depth, lateral) = case["scan"].grid, case["regrid"].axes
    # OCT viewers stretch depth about twofold, or the layers would be too thin to read.
    stretch = 1 if grid.spacing is None else 2 * grid.spacing[depth] / grid.spacing[lateral]
    return stretch * grid.shape[depth] / grid.shape[lateral]


def _as_stored(case: Mapping[str, Any], voxels: np.ndarray) -> np.ndarray:
    """(B-scans, depth, lateral), with the B-scans in the file's order."""
    return case["regrid"].turn(voxels)[:: -1 if 0 in case["regrid"].mirrored else 1]


def _view(case: Mapping[str, Any], index: int, title: str) -> View:
    def b_scan(voxels: np.ndarray) -> np.ndarray:
        return _as_stored(case, voxels)[index]

    grey = b_scan(case["scan"].voxels)
    return View(
        title=title,
        grey=to_unit_range(grey, *np.percentile(grey, _PERCENTILES)),
        mask=b_scan(case["pred"]),
        uncertainty=b_scan(case["maps"]["entropy"]),
        reference=b_scan(shown_reference(case)) if "reference" in case else None,
        other_maps={name: b_scan(values) for name, values in other_maps(case).items()},
        aspect=_aspect(case),
    )
