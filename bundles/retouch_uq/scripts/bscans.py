"""From an OCT scan to a stack of B-scans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from uqseg.data.preprocess import Prepare, scale_between
from uqseg.data.regrid import Regrid
from uqseg.data.scan import Scan
from uqseg.errors import UqsegError

# In mm. A coarser B-scan could not show fluid, so such a header holds a placeholder or another unit.
_PLAUSIBLE_PIXEL = (0.0005, 0.1)
_SMALLEST_SIDE = 16


class PrepareBScans(Prepare):
    """Makes (B-scans, depth, lateral) of a scan whose x is lateral, y depth and z the B-scan.

    Args:
        size: (depth, lateral) in pixels, to which every B-scan is resized.
        percentiles: the scan's intensities that become 0 and 1.
    """

    def __init__(self, size: Sequence[int], percentiles: Sequence[float]) -> None:
        self.size = size
        self.percentiles = percentiles

    @property
    def settings(self) -> dict[str, Any]:
        return {"size": list(self.size), "percentiles": list(self.percentiles)}

    def plan(self, scan: Scan) -> tuple[Scan, Regrid]:
        shape, spacing = scan.grid.shape, scan.grid.spacing
        if spacing is not None:
            used = spacing[: 2 if shape[2] == 1 else 3]
            finest = np.sort(used)[:2]
            if np.isclose(used, 1).any() or finest[0] < _PLAUSIBLE_PIXEL[0] or finest[1] > _PLAUSIBLE_PIXEL[1]:
                scan = replace(scan, grid=replace(scan.grid, spacing_trusted=False))
            elif (used[1] > 2 * used).any() or (used[0] > 2 * used[2:]).any():  # Depth is finest, B-scans coarsest.
                raise _wrong_axes(scan, f"spacing {used.round(4).tolist()} mm")
        if min(shape[:2]) < _SMALLEST_SIDE:
            raise _wrong_axes(scan, f"shape {shape}")
        return scan, Regrid((2, 1, 0), (), shape, (shape[2], *self.size))

    def scale(self, image: Tensor) -> Tensor:
        return scale_between(image, image.numpy(), self.percentiles)


def _wrong_axes(scan: Scan, evidence: str) -> UqsegError:
    return UqsegError(
        f"{scan.path} has {evidence}, which does not fit an OCT scan with x lateral, y depth and z the B-scan. "
        "Reorder its axes."
    )
