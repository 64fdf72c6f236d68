"""The B-scans that pages show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqseg.results.pictures import View, other_maps, to_unit_range

_EACH_KIND = 3


def bscan_views(case: Mapping[str, Any]) -> list[View]:
    """The B-scans with the most fluid and the most uncertainty, and the central one."""
    mask, entropy = case["pred"], case["maps"]["entropy"]
    count = mask.shape[2]
    fluid, doubt = np.count_nonzero(mask, axis=(0, 1)), entropy.sum((0, 1))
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
    return _view(case, int(np.count_nonzero(case["reference"], axis=(0, 1)).argmax()), "")


def _view(case: Mapping[str, Any], index: int, title: str) -> View:
    grey, spacing = case["scan"].voxels[:, :, index].T, case["scan"].grid.spacing
    return View(
        title=title,
        grey=to_unit_range(grey, *np.percentile(grey, [1, 99.9])),
        mask=case["pred"][:, :, index].T,
        uncertainty=case["maps"]["entropy"][:, :, index].T,
        reference=case["reference"][:, :, index].T if "reference" in case else None,
        other_maps={name: values[:, :, index].T for name, values in other_maps(case).items()},
        # OCT viewers stretch depth about twofold, or the layers would be too thin to read.
        aspect=grey.shape[0] / grey.shape[1] * (1 if spacing is None else 2 * spacing[1] / spacing[0]),
    )
