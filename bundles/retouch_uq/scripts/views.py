"""The B-scans that a case page shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqseg.results.pictures import View, to_unit_range

_EACH_KIND = 3


def bscan_views(case: Mapping[str, Any]) -> list[View]:
    """The B-scans with the most fluid and the most uncertainty, and the central one."""
    voxels, mask, entropy = case["scan"].voxels, case["pred"], case["maps"]["entropy"]
    width, depth, count = mask.shape
    fluid, doubt = np.count_nonzero(mask, axis=(0, 1)), entropy.sum((0, 1))
    reasons: dict[int, list[str]] = {}
    for reason, amounts in (("much fluid", fluid), ("much uncertainty", doubt)):
        for index in np.argsort(-amounts, kind="stable")[:_EACH_KIND]:
            if amounts[index] >= 1:
                reasons.setdefault(int(index), []).append(reason)
    reasons.setdefault(count // 2, []).append("central")

    # OCT viewers stretch depth about twofold, or the layers would be too thin to read.
    spacing = case["scan"].grid.spacing
    aspect = depth / width * (1 if spacing is None else 2 * spacing[1] / spacing[0])
    return [
        View(
            title="B-scan" if count == 1 else f"B-scan {index + 1} of {count} ({', '.join(why)})",
            grey=to_unit_range(voxels[:, :, index].T, *np.percentile(voxels[:, :, index], [1, 99.9])),
            mask=mask[:, :, index].T,
            uncertainty=entropy[:, :, index].T,
            reference=case["reference"][:, :, index].T if "reference" in case else None,
            aspect=aspect,
        )
        for index, why in reasons.items()
    ]
