"""Scores of a mask's surface and centrelines, and the neighbourhood of masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.metrics.utils import get_edge_surface_distance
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
    """MONAI's 95th percentile Hausdorff distance and mean symmetric surface distance; None if a mask is empty."""
    if not (mask.any() and reference.any()):
        return {"hd95": None, "surface_distance": None}
    # A single slice is a 2D image. In 3D every one of its pixels would be surface.
    axes = np.array(mask.shape) > 1
    box = box_around(mask | reference)
    first, second = (torch.from_numpy(np.array(voxels[box])) for voxels in (mask, reference))
    shape = np.array(first.shape)[axes].tolist()
    _, distances, _ = get_edge_surface_distance(
        first.reshape(shape), second.reshape(shape), spacing=spacing[axes].tolist(), symmetric=True
    )
    each_way = [np.asarray(values, np.float64) for values in distances]
    return {
        "hd95": max(float(np.percentile(values, 95)) for values in each_way),
        "surface_distance": float(np.concatenate(each_way).mean()),
    }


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
    tree = KDTree((np.argwhere(edges) + [side.start for side in box]) * scale, balanced_tree=False)
    distances, _ = tree.query(np.stack(np.unravel_index(voxels, labels.shape), 1) * scale, workers=-1)
    # Rounding keeps equal distances tied.
    return np.minimum(distances, _FAR).round(6)
