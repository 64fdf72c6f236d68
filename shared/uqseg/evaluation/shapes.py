"""Scores of a mask's surface and centrelines, and the neighbourhood of masks."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .ranking import ratio

_FAR = 1e6  # Stands for the distance to a boundary that is not there.


def box_around(mask: np.ndarray, margin: Sequence[int] = (0, 0, 0)) -> tuple[slice, ...]:
    """The box that holds a 3D mask and a margin. An empty mask gets an empty box."""
    rows = np.asarray(mask.any(2))
    held = [np.flatnonzero(line) for line in (rows.any(1), rows.any(0), mask.any((0, 1)))]
    return tuple(
        slice(max(indices[0] - extra, 0), indices[-1] + 1 + extra) if indices.size else slice(0, 0)
        for indices, extra in zip(held, margin, strict=True)
    )


def surface_distances(mask: np.ndarray, reference: np.ndarray, spacing: np.ndarray) -> dict[str, float | None]:
    """The 95th percentile Hausdorff and the mean symmetric surface distance, as in MONAI; None if a mask is empty."""
    if not (mask.any() and reference.any()):
        return {"hd95": None, "surface_distance": None}
    # A single slice is a 2D image. In 3D every one of its pixels would be surface.
    axes = np.array(mask.shape) > 1
    box = box_around(mask | reference)
    shape = np.array(mask[box].shape)[axes]
    first, second = (_surface(voxels[box].reshape(shape)) * spacing[axes] for voxels in (mask, reference))
    # MONAI's distance transforms would take 30 bytes for each voxel of the box.
    each_way = [_distances(first, second), _distances(second, first)]
    return {
        "hd95": max(float(np.percentile(values, 95)) for values in each_way),
        "surface_distance": float(np.concatenate(each_way).mean()),
    }


def _surface(mask: np.ndarray) -> np.ndarray:
    """The indices of the voxels that share a face with the background or with the array's edge."""
    padded, inner = np.pad(mask, 1), mask.copy()
    for axis, shifted in product(range(mask.ndim), (slice(None, -2), slice(2, None))):
        inner &= padded[tuple(shifted if other == axis else slice(1, -1) for other in range(mask.ndim))]
    return np.stack(np.unravel_index(np.flatnonzero(mask ^ inner), mask.shape), 1)


def _distances(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From each point to its nearest target."""
    return KDTree(targets, balanced_tree=False).query(points, workers=-1)[0]


def skeleton(mask: np.ndarray) -> np.ndarray:
    from skimage.morphology import skeletonize

    thinned, box = np.zeros(mask.shape, bool), box_around(mask)
    if mask.any():
        thinned[box] = skeletonize(mask[box])
    return thinned


def cldice(found: Any, found_inside: Any, true: Any, true_inside: Any) -> np.ndarray:
    """clDice (Shit et al., 2021), from the voxels of each mask's skeleton and those of them in the other mask.

    It is 0 if only the prediction has no skeleton, and NaN if the reference has none.
    """
    precision, sensitivity = np.nan_to_num(ratio(found_inside, found)), ratio(true_inside, true)
    return 2 * precision * sensitivity / np.maximum(precision + sensitivity, np.finfo(float).tiny)


def band_around(mask: np.ndarray, reach: Sequence[int]) -> np.ndarray:
    """The flat indices of the voxels that lie within `reach` of the mask along each axis, the mask's own too."""
    band, box = np.zeros(mask.shape, bool), box_around(mask, reach)
    band[box] = ndimage.maximum_filter(mask[box], [2 * side + 1 for side in reach])
    return np.flatnonzero(band)


def boundary_distance(labels: np.ndarray, voxels: np.ndarray, spacing: np.ndarray, *, sliced: bool) -> np.ndarray:
    """From some flat indices to the nearest voxel that touches another class; with `sliced`, in its own slice."""
    box = box_around(labels > 0, [1, 1, 1])
    part = labels[box]
    edges = np.zeros(part.shape, bool)
    for axis in range(sliced, 3):
        along, marked = np.moveaxis(part, axis, 0), np.moveaxis(edges, axis, 0)
        step = along[1:] != along[:-1]
        marked[1:] |= step
        marked[:-1] |= step
    scale = np.array([_FAR, *spacing[1:]]) if sliced else spacing
    boundary = (np.argwhere(edges) + [side.start for side in box]) * scale
    distances = _distances(np.stack(np.unravel_index(voxels, labels.shape), 1) * scale, boundary)
    # Rounding keeps equal distances tied.
    return np.minimum(distances, _FAR).round(6)
