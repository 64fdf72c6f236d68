"""From an OCT scan to a stack of B-scans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from uqseg.data.cases import Case
from uqseg.data.preprocess import Prepare, scale_between
from uqseg.data.regrid import Regrid
from uqseg.data.scan import Scan
from uqseg.errors import UqsegError

from .axes import Axes, find_axes, is_plausible, named_axes


class PrepareBScans(Prepare):
    """Makes (B-scans, depth, lateral) of a scan, with the vitreous at depth 0.

    Args:
        size: (depth, lateral) in pixels, to which every B-scan is resized.
        percentiles: the scan's intensities that become 0 and 1.
        axes: what a file's x, y and z are, or `auto`.
    """

    def __init__(
        self, size: Sequence[int], percentiles: Sequence[float], scan_spacing: Any = None, axes: Any = "auto"
    ) -> None:
        super().__init__(scan_spacing)
        self.size = size
        self.percentiles = percentiles
        self.axes = named_axes(axes, "--axes")

    @property
    def settings(self) -> dict[str, Any]:
        return {"size": list(self.size), "percentiles": list(self.percentiles)}

    def plan(self, scan: Scan, case: Case) -> tuple[Scan, Regrid]:
        if scan.origin.modality in ("MR", "CT", "PT", "US"):
            raise UqsegError(f"{scan.path} has the modality {scan.origin.modality}, and is no OCT scan. Leave it out.")
        named = named_axes(case.axes, f"The axes column of {scan.path}") if case.axes else self.axes
        grid = replace(scan.grid, slice_axis=named.order[0]) if named else scan.grid
        grid = self.with_given_spacing(replace(grid, spacing_trusted=is_plausible(grid)), case)
        if grid.given_spacing and not is_plausible(grid):
            raise UqsegError(f"{scan.path} cannot have the spacing {list(grid.given_spacing)}. Give it in mm.")
        axes = named or find_axes(replace(scan, grid=grid))
        shape = grid.shape
        if min(shape[axis] for axis in axes.order[1:]) == 1:
            raise UqsegError(f"{scan.path} has shape {shape}, which does not fit --axes {axes}.")
        regrid = Regrid(axes.order, axes.mirrored, shape, (shape[axes.order[0]], *self.size))
        return replace(scan, grid=replace(grid, slice_axis=axes.order[0])), regrid

    def columns(self, scan: Scan, regrid: Regrid) -> dict[str, str]:
        # Only the header mirrors the other two axes, and the copy has that header.
        by_name = set(regrid.mirrored) <= {1}
        return super().columns(scan, regrid) | ({"axes": str(Axes(regrid.axes, regrid.mirrored))} if by_name else {})

    def scale(self, image: Tensor) -> Tensor:
        return scale_between(image, image.numpy(), self.percentiles)
