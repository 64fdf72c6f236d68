"""Reading a label onto its scan's grid."""

from itertools import product
from pathlib import Path

import numpy as np
from nibabel import orientations

from ..errors import UqsegError
from .classes import values_in
from .formats import read_scan
from .scan import Grid, Scan

MAX_CLASSES = 32


def read_label(path: Path, scan: Scan, *, binary: bool) -> np.ndarray:
    """The label as uint8, in the scan's axis order. With `binary`, every value above 0 is the one class."""
    label = read_scan(path, is_label=True)
    voxels = _aligned(label, scan)
    with np.errstate(invalid="ignore"):
        values = (voxels > 0 if binary else voxels).astype(np.uint8)
    if not binary and not np.array_equal(values, voxels):
        raise UqsegError(f"{path} is not a mask: its values must be whole numbers from 0 to 255. Save it again.")
    present = values_in(values)
    if len(present) > MAX_CLASSES:
        raise UqsegError(
            f"{path} holds {len(present)} label values, and the limit is {MAX_CLASSES}. "
            "Save masks without smoothing or JPEG compression."
        )
    return values


def _has_geometry(grid: Grid) -> bool:
    """False for the placeholder that programs write when they save a bare array."""
    return grid.spacing is not None and not (np.allclose(grid.spacing, 1) and not grid.affine[:3, 3].any())


def _aligned(label: Scan, scan: Scan) -> np.ndarray:
    voxels, drift = label.voxels, 0.0
    if _has_geometry(label.grid) and _has_geometry(scan.grid):
        label_to_scan = np.linalg.solve(scan.grid.affine_mm, label.grid.affine_mm)
        turn = orientations.io_orientation(label_to_scan)
        voxels = orientations.apply_orientation(voxels, turn)
        turned_to_scan = label_to_scan @ orientations.inv_ornt_aff(turn, label.grid.shape)
        corners = np.array([(*corner, 1) for corner in product(*((0, side - 1) for side in voxels.shape))]).T
        drift = np.abs(turned_to_scan @ corners - corners).max()
    if voxels.shape != scan.grid.shape or drift > 0.5:
        how = f"{drift:.1f} voxels apart" if voxels.shape == scan.grid.shape else f"{voxels.shape}, {scan.grid.shape}"
        raise UqsegError(f"{label.path} is on another grid than {scan.path} ({how}). Resample the label to the scan.")
    return voxels
