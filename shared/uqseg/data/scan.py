"""A scan in memory, on its own grid."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import UqsegError

# Simulated scans carry this word in their headers, so it follows them into any folder or case list.
SIMULATED = "uqseg simulated"
MAX_VOXELS = 2048**3
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

_MM_PER_UNIT = {"meter": 1000.0, "mm": 1.0, "micron": 0.001}


@dataclass(frozen=True)
class Grid:
    """Where a file's voxels lie.

    Attributes:
        shape: (x, y, z), with x changing fastest in the file. A picture's x runs along its rows, and its z is 1.
        affine: from voxel indices to RAS coordinates in `unit`.
        unit: NIfTI's name for the unit of length, or "unknown" where the file has no geometry.
        flat: whether the file is 2D.
        spacing_trusted: False where the header's spacing cannot be true of such a scan.
        placed: False where the file gives no position, so that the affine holds at most a spacing.
        given_spacing: the user's, in mm. The affine stays the file's, so that results lie over it in a viewer.
        slice_axis: the axis that runs over B-scans or slices.
        irregular: the slices are not parallel and evenly spaced.
        distance_known: between the slices.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    unit: str = "mm"
    flat: bool = False
    spacing_trusted: bool = True
    placed: bool = True
    given_spacing: tuple[float, ...] | None = None
    slice_axis: int = 2
    irregular: bool = False
    distance_known: bool = True

    @property
    def file_shape(self) -> tuple[int, ...]:
        return self.shape[: 2 if self.flat else 3]

    @property
    def areas_only(self) -> bool:
        return self.irregular or not self.distance_known

    @property
    def affine_mm(self) -> np.ndarray:
        return np.diag([_MM_PER_UNIT.get(self.unit, 1.0)] * 3 + [1.0]) @ self.affine

    @property
    def header_spacing(self) -> np.ndarray | None:
        if self.unit == "unknown" or not self.spacing_trusted:
            return None
        return np.linalg.norm(self.affine_mm[:3, :3], axis=0)

    @property
    def spacing(self) -> np.ndarray | None:
        """The size of a voxel along each axis in mm, where it is known. Without a volume, the slices' is arbitrary."""
        return self.header_spacing if self.given_spacing is None else np.array(self.given_spacing)

    @property
    def has_volume(self) -> bool:
        return self.shape[self.slice_axis] > 1 and not self.areas_only

    @property
    def known_sizes(self) -> list[float | None] | None:
        """`spacing` along the file's own axes, with None for a distance between slices that is unknown."""
        if self.spacing is None:
            return None
        sizes = [
            None if self.areas_only and axis == self.slice_axis else size
            for axis, size in enumerate(self.spacing.round(6).tolist())
        ]
        return sizes[: len(self.file_shape)]

    @property
    def voxel_amount(self) -> tuple[float, str]:
        """What one voxel adds to a class's amount, and in which unit."""
        if self.spacing is None:
            return 1.0, "voxels" if self.has_volume else "pixels"
        if not self.has_volume:
            return float(np.delete(self.spacing, self.slice_axis).prod()), "mm2"
        steps = self.affine_mm[:3, :3] if self.given_spacing is None else np.diag(self.given_spacing)
        return float(abs(np.linalg.det(steps))), "mm3"


@dataclass(frozen=True)
class Origin:
    """What a file says about its scan, besides the grid.

    Attributes:
        modality: DICOM's word for it, where the format has one.
        framed: the format stores pictures, so a B-scan is (x, y) and the usual way up.
        dicom_frames: for each slice, its DICOM file and its index in that file.
        reordered: the slices lie in another order than their numbers give.
    """

    simulated: bool = False
    modality: str = ""
    framed: bool = False
    dicom_frames: tuple[tuple[Path, int], ...] = ()
    reordered: bool = False


@dataclass(frozen=True)
class Header:
    """A file that has been opened. `load` gives its voxels as (x, y, z)."""

    grid: Grid
    load: Callable[[], np.ndarray]
    origin: Origin = Origin()


@dataclass(frozen=True)
class Scan:
    """
    Attributes:
        kind: a bundle's word for scans that a model must have been trained on to know them.
        kept: where a mask has cleared the rest of the scan.
    """

    path: Path
    voxels: np.ndarray
    grid: Grid
    origin: Origin = Origin()
    kind: str = ""
    kept: np.ndarray | None = None

    @property
    def simulated(self) -> bool:
        return self.origin.simulated


def check_size(path: Path, shape: Sequence[int], verb: str = "has") -> None:
    if not 0 < math.prod(map(int, shape)) <= MAX_VOXELS or min(shape) < 1:
        raise UqsegError(
            f"{path} {verb} shape {tuple(shape)}, but the limit is 2048 x 2048 x 2048 voxels in all, and the least is "
            "one. Check its header, or crop it."
        )


def volume_grid(path: Path, shape: Sequence[int], affine: np.ndarray, unit: str) -> Grid:
    if len(shape) < 2:
        raise UqsegError(f"{path} has shape {shape}, but must be one 2D or 3D image.")
    if math.prod(shape[3:]) != 1:
        raise UqsegError(
            f"{path} holds several volumes, with shape {shape}, but must be one 2D or 3D image. "
            "Save each in its own file."
        )
    if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise UqsegError(f"{path} has a header with an impossible geometry. Export it again.")
    return Grid((*shape, 1)[:3], affine, unit, flat=len(shape) == 2)


def unplaced_grid(shape: Sequence[int], spacing: Sequence[float] | None = None, *, irregular: bool = False) -> Grid:
    """For a file without a position. ITK gives it this affine, so Slicer and ITK-SNAP lay our masks over it.

    Args:
        spacing: in mm. A last size of 0 is unknown.
    """
    if spacing is None or not (np.isfinite(spacing).all() and min(spacing[:2]) > 0):
        return Grid(tuple(shape), LPS_TO_RAS, "unknown", placed=False, irregular=irregular)
    known = bool(spacing[2] > 0) and not irregular
    affine = LPS_TO_RAS @ np.diag([*spacing[:2], spacing[2] if known else 1, 1])
    return Grid(tuple(shape), affine, placed=False, irregular=irregular, distance_known=known)
