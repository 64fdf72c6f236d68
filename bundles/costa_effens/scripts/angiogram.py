"""From a TOF-MRA scan to the network's input."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from nibabel import orientations
from torch import Tensor

from uqseg.data.cases import Case, case_of
from uqseg.data.formats import read_grid
from uqseg.data.formats.itk import alone_in_itk
from uqseg.data.preprocess import Prepare, scale_between
from uqseg.data.regrid import Regrid, resize
from uqseg.data.scan import Grid, Scan
from uqseg.errors import UqsegError
from uqseg.options import as_flag

from .skull import check_kind, with_kind

_SMALLEST_SIDE = 4
_LARGEST_EXTENT = 1000  # mm; beyond it the header's unit must be wrong
_SPACING_TOLERANCE = 0.05  # A smaller change is not worth the blur of resampling.


class PrepareAngiogram(Prepare):
    """Turns a scan to the nearest RAS axis order. An oblique scan stays oblique.

    Args:
        spacing: resample to this voxel size in mm, along R, A and S; None keeps each scan's own.
        percentiles: the intensities that become 0 and 1, among the voxels above the minimum. Leaving the minimum out
            makes a skull-stripped or thresholded scan scale like any other.
        n4: correct the bias field first.
        skull: `auto`, or what all scans are: `stripped` or `present`.
        known_kinds: of those two, the ones that the model was trained on, where that is known.
    """

    def __init__(
        self,
        *,
        percentiles: Sequence[float],
        spacing: Sequence[float] | None = None,
        n4: Any = False,
        scan_spacing: Any = None,
        skull: str = "auto",
        known_kinds: Sequence[str] = (),
    ) -> None:
        super().__init__(scan_spacing)
        self.spacing = spacing
        self.percentiles = percentiles
        self.n4 = as_flag(n4)
        self.skull = skull
        self.known_kinds = known_kinds

    @property
    def settings(self) -> dict[str, Any]:
        return {"spacing": self.spacing and list(self.spacing), "percentiles": list(self.percentiles), "n4": self.n4}

    def plan(self, scan: Scan, case: Case) -> tuple[Scan, Regrid]:
        if scan.origin.modality not in ("", "MR", "OT"):
            raise UqsegError(f"{scan.path} has the modality {scan.origin.modality}, and is no MR scan. Leave it out.")
        if min(scan.grid.shape) < _SMALLEST_SIDE:
            raise UqsegError(
                f"{scan.path} has shape {scan.grid.shape}, but an angiogram is 3D. "
                "Give the whole volume: a DICOM series' folder, or a folder of pictures with --stack true."
            )
        grid = self.grid_of(scan.grid, case)
        scan = with_kind(replace(scan, grid=grid), case, self.skull)
        axes, mirrored = to_ras(grid)
        shape = np.array(grid.shape)[list(axes)]
        if self.spacing and grid.spacing is not None:
            own = grid.spacing[list(axes)]
            if (shape * own).max() > _LARGEST_EXTENT or (shape * own / self.spacing).min() < _SMALLEST_SIDE:
                raise UqsegError(
                    f"{scan.path} spans {(shape * own).round(3).tolist()} mm. Correct its spacing or unit."
                )
            zoom = own / self.spacing
            shape = np.where(abs(zoom - 1) > _SPACING_TOLERANCE, np.round(shape * zoom), shape)
        check_kind(scan, self.known_kinds)
        return scan, Regrid(axes, mirrored, grid.shape, tuple(shape.astype(int).tolist()))

    def grid_of(self, grid: Grid, case: Case) -> Grid:
        """Without the distance between its slices, an angiogram's spacing is unknown."""
        grid = replace(grid, spacing_trusted=grid.distance_known, distance_known=True)
        grid = self.with_given_spacing(grid, case)
        if grid.areas_only:
            raise UqsegError(f"{case.image} is given a spacing of two sizes, but an angiogram needs three.")
        return grid

    def columns(self, scan: Scan, regrid: Regrid) -> dict[str, str]:
        return super().columns(scan, regrid) | {"skull": scan.kind}

    def scale(self, image: Tensor) -> Tensor:
        image = image - image.min()
        if self.n4:
            image = image / _bias_field(image)
        values = image.numpy()
        # The minimum itself stays in, once, so that percentile 0 is min-max scaling.
        return scale_between(image, np.append(values[values > 0], np.float32(0)), self.percentiles)


def to_ras(grid: Grid) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The scan's axis that lies nearest to each of R, A and S, and which of those three it runs against."""
    world_axis, direction = orientations.io_orientation(grid.affine).T
    axes = np.argsort(world_axis)
    return tuple(axes.tolist()), tuple(np.flatnonzero(direction[axes] < 0).tolist())


@alone_in_itk()
def _bias_field(image: Tensor) -> Tensor:
    """N4's field, fitted to the head on a coarse grid."""
    import SimpleITK as sitk

    coarse = sitk.GetImageFromArray(resize(image, [min(side, 40) for side in image.shape]).numpy())
    head = sitk.OtsuThreshold(sitk.Sqrt(coarse), 0, 1)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30, 30])
    n4.Execute(coarse, head)
    return resize(torch.from_numpy(sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(coarse))), image.shape).exp()


def working_spacing(
    voxel_size: Any, items: Iterable[Mapping[str, Any]], scan_spacing: Any = None
) -> list[float] | None:
    """The spacing that the `voxel_size` option stands for, given the training cases."""
    if voxel_size != "median":
        return None if voxel_size == "native" else list(voxel_size)
    prepare = PrepareAngiogram(percentiles=(0, 100), scan_spacing=scan_spacing)
    grids = [prepare.grid_of(read_grid(case.image, case.files), case) for case in map(case_of, items)]
    known = [grid.spacing[list(to_ras(grid)[0])] for grid in grids if grid.spacing is not None]
    return np.median(known, axis=0).round(4).tolist() if known else None
