"""The B-scans that pages show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqseg.results.pictures import View, other_maps, shown_reference, to_unit_range

_EACH_KIND = 3


def bscan_views(case: Mapping[str, Any]) -> list[View]:
    """The B-scans with the most fluid and the most uncertainty, and the central one."""
    mask, entropy = (_as_stored(case, values) for values in (case["pred"], case["maps"]["entropy"]))
    count = len(mask)
    fluid, doubt = np.count_nonzero(mask, axis=(1, 2)), entropy.sum((1, 2))
    reasons: dict[int, list[str]] = {}
    for reason, amounts in (("much fluid", fluid), ("much uncertainty", doubt)):
        for index in np.argsort(-amounts, kind="stable")[:_EACH_KIND]:
            if amounts[index] >= 1:
                reasons.setdefault(int(index), []).append(reason)
    reasons.setdefault(count // 2, []).append("central")

    return [
        _view(case, index, "B-scan" if count == 1 else f"B-scan {index + 1} of {count} ({', '.join(why)})")
        for index, why in reasons.items()
    ]


def bscan_example(case: Mapping[str, Any]) -> View:
    """The B-scan with the most labelled fluid, which is the same for every method."""
    return _view(case, int(np.count_nonzero(_as_stored(case, case["reference"]), axis=(1, 2)).argmax()), "")


def _as_stored(case: Mapping[str, Any], voxels: np.ndarray) -> np.ndarray:
    """(B-scans, depth, lateral), with the B-scans in the file's order."""
    return case["regrid"].turn(voxels)[:: -1 if 0 in case["regrid"].mirrored else 1]


def _view(case: Mapping[str, Any], index: int, title: str) -> View:
    def b_scan(voxels: np.ndarray) -> np.ndarray:
        return _as_stored(case, voxels)[index]

    grey, spacing, (_, depth, lateral) = b_scan(case["scan"].voxels), case["scan"].grid.spacing, case["regrid"].axes
    return View(
        title=title,
        grey=to_unit_range(grey, *np.percentile(grey, [1, 99.9])),
        mask=b_scan(case["pred"]),
        uncertainty=b_scan(case["maps"]["entropy"]),
        reference=b_scan(shown_reference(case)) if "reference" in case else None,
        other_maps={name: b_scan(values) for name, values in other_maps(case).items()},
        # OCT viewers stretch depth about twofold, or the layers would be too thin to read.
        aspect=grey.shape[0] / grey.shape[1] * (1 if spacing is None else 2 * spacing[depth] / spacing[lateral]),
    )
