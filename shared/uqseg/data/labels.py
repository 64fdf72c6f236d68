"""Reading a label onto its scan's grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
from nibabel import orientations

from ..errors import UqsegError
from .classes import values_in
from .formats import read_scan
from .scan import Grid, Scan

MAX_CLASSES = 32


@dataclass(frozen=True)
class LabelRules:
    """
    Attributes:
        binary: every value above 0 is the one class.
        ignore: the value of the voxels that nobody labelled.
        merge: the value that some of the file's values stand for.
    """

    binary: bool = False
    ignore: int | None = None
    merge: Mapping[int, int] = field(default_factory=dict)


def read_label(
    path: Path, scan: Scan, rules: LabelRules, slices: Sequence[int] | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The label as uint8 in the scan's axis order, and the voxels without one, if any, where it is 0.

    Args:
        slices: only these are labelled.
    """
    stored = read_aligned(path, scan)
    unknown = None if rules.ignore is None else stored == rules.ignore
    if slices is not None:
        unknown = _other_slices(scan, slices) | (False if unknown is None else unknown)
    voxels = stored
    for value, target in rules.merge.items():
        voxels = np.where(stored == value, np.uint8(target), voxels)
    voxels = voxels if unknown is None else np.where(unknown, 0, voxels)
    with np.errstate(invalid="ignore"):
        values = (voxels > 0 if rules.binary else voxels).astype(np.uint8)
    if not rules.binary and not np.array_equal(values, voxels):
        raise UqsegError(
            f"{path} is not a mask: its values must be whole numbers from 0 to 255. "
            "Save it again, or give --label_map or --ignore_label."
        )
    present = values_in(values)
    if len(present) > MAX_CLASSES:
        raise UqsegError(
            f"{path} holds {len(present)} label values, and the limit is {MAX_CLASSES}. "
            "Save masks without smoothing or JPEG compression."
        )
    if unknown is not None and unknown.all():
        raise UqsegError(f"{path} has no labelled voxel: all are ignored. Leave the label out.")
    return values, unknown if unknown is not None and unknown.any() else None


def _other_slices(scan: Scan, slices: Sequence[int]) -> np.ndarray:
    axis = scan.grid.slice_axis
    count = scan.grid.shape[axis]
    if max(slices) >= count:
        raise UqsegError(f"{scan.path} has slices 0 to {count - 1}, but its annotated_slices name {max(slices)}.")
    others = np.ones(scan.grid.shape, bool)
    np.moveaxis(others, axis, 0)[list(slices)] = False
    return others


def _has_geometry(grid: Grid) -> bool:
    """False for the placeholder that programs write when they save a bare array."""
    spacing = grid.header_spacing
    return grid.placed and spacing is not None and not (np.allclose(spacing, 1) and not grid.affine[:3, 3].any())


def read_aligned(path: Path, scan: Scan) -> np.ndarray:
    """A mask's values in the scan's axis order."""
    label = read_scan(path, is_label=True)
    voxels, drift = label.voxels, 0.0
    if _has_geometry(label.grid) and _has_geometry(scan.grid):
        label_to_scan = np.linalg.solve(scan.grid.affine_mm, label.grid.affine_mm)
        turn = orientations.io_orientation(label_to_scan)
        voxels = orientations.apply_orientation(voxels, turn)
        turned_to_scan = label_to_scan @ orientations.inv_ornt_aff(turn, label.grid.shape)
        corners = np.array([(*corner, 1) for corner in product(*((0, side - 1) for side in voxels.shape))]).T
        drift = np.abs(turned_to_scan @ corners - corners).max()
    elif scan.origin.reordered:
        raise UqsegError(
            f"{path} has no geometry, and the slices of {scan.path} are not numbered in the order in which they lie. "
            "Save it as NIfTI with the scan's geometry."
        )
    if voxels.shape != scan.grid.shape or drift > 0.5:
        how = f"{drift:.1f} voxels apart" if voxels.shape == scan.grid.shape else f"{voxels.shape}, {scan.grid.shape}"
        raise UqsegError(f"{label.path} is on another grid than {scan.path} ({how}). Resample it to the scan.")
    return voxels
