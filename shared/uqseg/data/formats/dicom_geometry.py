"""From the frames of a DICOM scan to their order and their grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UqsegError
from ..scan import LPS_TO_RAS, Grid, unplaced_grid, volume_grid

_TOLERANCE = 0.05  # Of the distance between slices, since positions are stored rounded
_SCAN_LINE_TOLERANCE = 0.25  # B-scans' lines may be rounded to the pixels of a photograph.


@dataclass(frozen=True)
class Frame:
    file: Path
    index: int
    header: Any

    def get(self, group: str, keyword: str) -> Any:
        """From the frame's own functional group, the shared one, or a classic file's header."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        for groups in (*own[self.index : self.index + 1], *(self.header.get("SharedFunctionalGroupsSequence") or [])):
            for item in groups.get(group) or []:
                if item.get(keyword) not in (None, ""):
                    return item.get(keyword)
        value = self.header.get(keyword)
        return None if value == "" else value


def _of_all(frames: Sequence[Frame], group: str, keyword: str) -> np.ndarray | None:
    values = [frame.get(group, keyword) for frame in frames]
    return None if any(value is None for value in values) else np.array(values, np.float64)


def arrange(path: Path, frames: Sequence[Frame]) -> tuple[list[Frame], Grid]:
    first = frames[0].header
    shape = int(first.Columns), int(first.Rows), len(frames)
    pixel = _of_all(frames, "PixelMeasuresSequence", "PixelSpacing")
    sizes = {(frame.header.Columns, frame.header.Rows) for frame in frames}
    if len(sizes) > 1 or (pixel is not None and not np.allclose(pixel, pixel[0], rtol=1e-3)):
        raise several_volumes(path, "its slices differ in size")
    positions = _of_all(frames, "PlanePositionSequence", "ImagePositionPatient")
    directions = _of_all(frames, "PlaneOrientationSequence", "ImageOrientationPatient")
    # DICOM gives the distance between rows first.
    steps = None if pixel is None or pixel.min() <= 0 else pixel[0, ::-1]
    if first.get("Modality") == "OPT":
        return _b_scans(path, frames, shape, steps, positions, directions)
    if positions is None or directions is None or steps is None:
        _check_instance_numbers(path, frames)
        return list(frames), _unplaced(frames, shape, steps)
    if not np.allclose(directions, directions[0], atol=1e-3):
        raise several_volumes(path, "its slices are not parallel, as in a localiser or in projections")
    order = np.argsort(positions @ np.cross(directions[0, :3], directions[0, 3:]), kind="stable")
    if fault := _spacing_fault(positions[order]):
        raise UqsegError(f"{path} {fault}. Export one whole volume.")
    return [frames[index] for index in order], _placed(path, frames, shape, steps, positions[order], directions[0])


def several_volumes(path: Path, evidence: str) -> UqsegError:
    return UqsegError(f"{path} holds several volumes, where one is expected: {evidence}. Export one volume alone.")


def _spacing_fault(positions: np.ndarray, tolerance: float = _TOLERANCE) -> str:
    """What keeps some positions, in their order, from lying evenly along a line."""
    if len(positions) < 2:
        return ""
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if repeats := int((gaps <= 0.01 * gaps.max()).sum()):
        return f"holds several volumes: its {len(positions)} slices lie at {len(positions) - repeats} positions"
    drift = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(positions)), axis=1)
    if drift.max() <= tolerance * gaps.mean():
        return ""
    counts, widest = gaps / gaps.min(), int(gaps.argmax())
    if counts.max() > 1.5 and np.allclose(counts, counts.round(), rtol=2 * _TOLERANCE):
        return f"has a missing slice: the gap after slice {widest + 1} is {gaps[widest]:.3g}, not {gaps.min():.3g} mm"
    return f"has unevenly spaced slices, {gaps.min():.3g} to {gaps.max():.3g} mm apart"


def _check_instance_numbers(path: Path, frames: Sequence[Frame]) -> None:
    numbers = sorted({frame.file: int(frame.header.get("InstanceNumber") or 0) for frame in frames}.values())
    steps = np.diff(numbers)
    if steps.size and steps.min() == 0:
        raise several_volumes(path, "its files have no positions, and their instance numbers repeat")
    if steps.size and np.ptp(steps):
        raise UqsegError(f"{path} has a missing slice after instance {numbers[steps.argmax()]}. Export it again.")


def _thickness(frames: Sequence[Frame], keywords: Sequence[str]) -> float:
    sizes = (frames[0].get("PixelMeasuresSequence", keyword) for keyword in keywords)
    return abs(float(next(filter(None, sizes), 0)))


def _unplaced(frames: Sequence[Frame], shape: Sequence[int], steps: Any, irregular: bool = False) -> Grid:
    keywords = ["SpacingBetweenSlices"]
    # A B-scan's thickness may be the beam's width. Only its place on a photograph shows it to be one of a volume.
    keywords += ["SliceThickness"] if _scan_lines(frames) is not None else []
    spacing = None if steps is None else [*steps, _thickness(frames, keywords)]
    return unplaced_grid(shape, spacing, irregular=irregular)


def _placed(path: Path, frames: Sequence[Frame], shape: Any, steps: Any, positions: Any, directions: Any) -> Grid:
    affine = np.eye(4)
    affine[:3, :2] = directions.reshape(2, 3).T * steps
    affine[:3, 2] = (
        (positions[-1] - positions[0]) / (len(positions) - 1)
        if len(positions) > 1
        else np.cross(directions[:3], directions[3:]) * (_thickness(frames, ["SliceThickness"]) or 1)
    )
    affine[:3, 3] = positions[0]
    return volume_grid(path, shape, LPS_TO_RAS @ affine, "mm")


def _scan_lines(frames: Sequence[Frame]) -> list[np.ndarray] | None:
    """Each B-scan's points on its photograph."""
    lines = [frame.get("OphthalmicFrameLocationSequence", "ReferenceCoordinates") for frame in frames]
    return None if any(line is None for line in lines) else [np.reshape(line, (-1, 2)) for line in lines]


def is_raster(starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether lines are parallel, side by side and evenly spaced."""
    if len(starts) < 2:
        return True
    along, across = ends - starts, (starts[-1] - starts[0]) / (len(starts) - 1)
    parallel = np.linalg.norm(along - along[0], axis=1).max() <= 0.02 * np.linalg.norm(along[0])
    return bool(parallel and across.any() and not _spacing_fault(starts, _SCAN_LINE_TOLERANCE))


def _b_scans(
    path: Path, frames: Sequence[Frame], shape: Any, steps: Any, positions: Any, directions: Any
) -> tuple[list[Frame], Grid]:
    """They stay in their stored order, unless their positions show it to be shuffled."""
    courses = {frame.get("OphthalmicFrameLocationSequence", "OphthalmicImageOrientation") for frame in frames}
    if "TRANSVERSE" in courses:
        raise UqsegError(f"{path} holds en-face images, and no B-scans. Give the structural OCT volume.")
    _check_instance_numbers(path, frames)
    raster = "NONLINEAR" not in courses
    if raster and (lines := _scan_lines(frames)) is not None:
        raster = is_raster(*(np.array([line[end] for line in lines]) for end in (0, -1)))
    # Some exporters give every B-scan the same position, which says nothing.
    if (
        positions is None
        or directions is None
        or steps is None
        or (len(frames) > 1 and _all_alike(positions, directions))
    ):
        return list(frames), _unplaced(frames, shape, steps, irregular=not raster)
    if raster and np.allclose(directions, directions[0], atol=1e-3):
        heights = positions @ np.cross(directions[0, :3], directions[0, 3:])
        order = np.argsort(heights if heights[-1] >= heights[0] else -heights, kind="stable")
        if not _spacing_fault(positions[order], _SCAN_LINE_TOLERANCE):
            grid = _placed(path, frames, shape, steps, positions[order], directions[0])
            return [frames[index] for index in order], grid
    return list(frames), _unplaced(frames, shape, steps, irregular=True)


def _all_alike(*values: np.ndarray) -> bool:
    return not any(np.ptp(rows, axis=0).any() for rows in values)
