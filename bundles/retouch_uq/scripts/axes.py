"""Which of a file's axes are lateral, depth and the B-scans."""

import re
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from nibabel import orientations
from scipy.ndimage import uniform_filter

from uqseg.console import log
from uqseg.data.scan import Grid, Scan
from uqseg.errors import UqsegError
from uqseg.options import as_names

# In mm. A coarser B-scan could not show fluid, so such a header holds a placeholder or another unit.
_PLAUSIBLE_PIXEL, _WIDEST_GAP = (0.0005, 0.1), 2.0
_SMALLEST_SIDE = 16
_USUAL = (2, 1, 0)
_NAMES = ("bscan", "depth", "lateral")
# Real B-scans' mean brightness varies at least 2.8 times more with depth than across, and at least 0.4 of their
# A-scans are brighter below the retina than above. These bounds keep well clear of both.
_SIDEWAYS, _UPSIDE_DOWN = 2.5, 0.2


@dataclass(frozen=True)
class Axes:
    """The file's axis for each of (B-scans, depth, lateral), and which of those three it runs against."""

    order: tuple[int, ...]
    mirrored: tuple[int, ...] = ()

    def __str__(self) -> str:
        names = ("bscan", "height" if 1 in self.mirrored else "depth", "lateral")
        return ",".join(names[self.order.index(axis)] for axis in range(3))


def named_axes(value: Any, source: str = "--axes") -> Axes | None:
    """None for `auto`. `height` stands for a depth that runs upwards."""
    given = re.findall(r"[a-z]+", " ".join(as_names(value)).lower().replace("b-scan", "bscan"))
    if given == ["auto"]:
        return None
    names = [name.replace("height", "depth") for name in given] + ["bscan"] * (len(given) == 2)
    if sorted(names) != list(_NAMES):
        raise UqsegError(
            f"{source} is {value!r}, but must be auto, or name x, y and z as lateral, bscan, and depth or height."
        )
    return Axes(tuple(map(names.index, _NAMES)), (1,) * ("height" in given))


def is_plausible(grid: Grid) -> bool:
    """Whether an OCT scan can have this spacing, in some axis order."""
    if grid.spacing is None:
        return False
    used = np.sort([grid.spacing[axis] for axis in _measured(grid)])
    placeholder = grid.given_spacing is None and np.isclose(used, 1).any()
    if placeholder or len(used) < 2:
        return False
    return bool(_PLAUSIBLE_PIXEL[0] <= used[0] and used[1] <= _PLAUSIBLE_PIXEL[1] and used[-1] <= _WIDEST_GAP)


def _measured(grid: Grid) -> list[int]:
    return [
        axis for axis, side in enumerate(grid.shape) if side > 1 and not (grid.areas_only and axis == grid.slice_axis)
    ]


def find_axes(scan: Scan) -> Axes:
    """From the format and the geometry. The picture itself only settles a tie, or shows that they mislead."""
    shape = scan.grid.shape
    possible = [order for order in permutations(range(3)) if min(shape[order[1]], shape[order[2]]) >= _SMALLEST_SIDE]
    if not possible or (scan.origin.framed and _USUAL not in possible):
        raise UqsegError(
            f"{scan.path} has shape {shape}, but a B-scan has at least 16 pixels a side. Give the OCT scan."
        )
    if scan.origin.modality == "OPT":
        return Axes(_USUAL)
    order = _order(scan, possible)
    if not _is_upside_down(scan.voxels.transpose(order)):
        return _by_header(scan, order, upside_down=False)
    axes = _by_header(scan, order, upside_down=True)
    if 1 not in axes.mirrored:
        raise _unclear(scan, "its retina looks upside down", Axes(order, (1,)))
    log.info(f"{scan.path} is stored upside down, as its header says too, and is turned over.")
    return axes


def _order(scan: Scan, possible: list[tuple[int, ...]]) -> tuple[int, ...]:
    shape, spacing = scan.grid.shape, scan.grid.spacing
    thinned = scan.voxels[tuple(slice(None, None, max(side // 128, 1)) for side in shape)]
    layering = [thinned.mean(tuple({0, 1, 2} - {axis}), dtype=np.float64).std() for axis in range(3)]
    # The likeliest first: the layers lie across depth, and a B-scan is wider than the volume has B-scans.
    possible.sort(key=lambda order: (-layering[order[1]], -shape[order[2]]))
    if scan.origin.framed or spacing is None:
        if _USUAL not in possible or (shape[2] > shape[0] and not scan.origin.framed):
            raise _unclear(scan, f"it has shape {shape} and no usable spacing", Axes(possible[0]))
        if layering[possible[0][1]] > _SIDEWAYS * layering[1]:
            raise _unclear(scan, "its layers do not lie across y", Axes(possible[0]))
        return _USUAL
    sizes = np.array([spacing[axis] if axis in _measured(scan.grid) else np.inf for axis in range(3)])
    # Depth is the finest axis and the B-scans the coarsest, within a factor of two.
    fitting = [o for o in possible if sizes[o[1]] <= 2 * sizes.min() and sizes[o[2]] <= 2 * sizes[o[0]]]
    if not fitting:
        raise _unclear(
            scan, f"its spacing {spacing.round(4).tolist()} mm does not fit shape {shape}", Axes(possible[0])
        )
    fitting = [order for order in fitting if _SIDEWAYS * layering[order[1]] >= layering[fitting[0][1]]]
    if _USUAL in fitting:
        return _USUAL
    fitting.sort(key=lambda order: sizes[order[2]])
    if len({order[1] for order in fitting}) > 1 or (len(fitting) > 1 and np.isclose(*sizes[list(fitting[0][::2])])):
        raise _unclear(scan, f"its spacing {spacing.round(4).tolist()} mm fits several orders", Axes(fitting[0]))
    return fitting[0]


def _unclear(scan: Scan, evidence: str, likely: Axes) -> UqsegError:
    return UqsegError(
        f"The axes of {scan.path} are unclear: {evidence}. Say what its x, y and z are, perhaps --axes {likely}"
    )


def _is_upside_down(b_scans: np.ndarray) -> bool:
    """The choroid, below the retina's bright band, is brighter than the vitreous above it."""
    some = b_scans[np.linspace(0, len(b_scans) - 1, 5).round().astype(int) if len(b_scans) > 5 else slice(None)]
    _, depth, width = some.shape
    smooth = uniform_filter(some.astype(np.float32), (1, max(depth // 64, 1), max(width // 32, 1)))[..., :: width // 16]
    weights = np.cumsum(np.maximum(smooth - np.percentile(smooth, 25, 1, keepdims=True), 0).astype(float) ** 4, 1)
    top, bottom = ((weights < share * weights[:, -1:]).sum(1, keepdims=True) for share in (0.02, 0.98))
    above, below = (
        np.take_along_axis(smooth, row.clip(0, depth - 1), 1) for row in (top - depth // 12, bottom + depth // 12)
    )
    return bool((above > below + 1e-3 * np.ptp(smooth)).mean() > 1 - _UPSIDE_DOWN)


def _by_header(scan: Scan, order: tuple[int, ...], *, upside_down: bool) -> Axes:
    """Undo what reorienting a file has mirrored, where its depth lies along the patient's front-to-back axis."""
    world, signs = orientations.io_orientation(scan.grid.affine)[list(order)].T
    if scan.origin.framed or world.tolist() != [2, 1, 0] or (upside_down and signs[1] < 0):
        return Axes(order)
    # ITK saves a plain array as left and back, and nibabel as right and front.
    plain = -signs[1] if upside_down else signs[1]
    return Axes(order, tuple(np.flatnonzero(signs != [1, plain, plain]).tolist()))
