"""Vessels for the phantom, as the share of each voxel that they fill. Axes are RAS, and lengths are in mm."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter

from uqseg.data.formats import read_scan
from uqseg.data.regrid import Regrid
from uqseg.errors import UqsegError

from .angiogram import to_ras

# The brain's half-axes, in halves of the field of view. The slab cuts off its top and bottom.
BRAIN = np.array([0.82, 0.84, 1.5])
_STEP = 1.5
_THINNEST = 0.34
_VESSEL_SHARE = 0.009  # Of the field of view, for a miniature head; a whole one has about a third of that.


def grow_vessels(generator: np.random.Generator, extent: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Trees that enter from below, wind, taper, and fork by Murray's law, until they fill their share."""
    filled = np.zeros(np.round(extent / spacing).astype(int), np.float32)
    budget = _VESSEL_SHARE * min((60 / extent[:2].mean()), 1) * extent.prod()
    thickest = generator.uniform(1.7, 2.4) * min(extent.min() / 38, 1) ** 0.5
    while budget > 0:
        root = extent * [generator.uniform(0.3, 0.7), generator.uniform(0.3, 0.7), 0.02]
        growing = [(root, np.array([0.0, 0.0, 1.0]), max(thickest, 0.8))]
        thickest *= 0.7
        while growing and budget > 0:
            points, direction, radius = _branch(generator, *growing.pop(0), extent, filled, np.array(spacing))
            budget -= np.pi * radius**2 * _STEP * len(points)
            share = generator.uniform(0.12, 0.5)
            sideways = _unit(np.cross(direction, generator.normal(size=3)))
            for flow, turn in ((1 - share, -0.4), (share, 1.1)):
                if (child := radius * flow ** (1 / 3)) >= _THINNEST:
                    growing.append((points[-1], _unit(direction + turn * sideways), child))
    return filled


def _branch(
    generator: np.random.Generator,
    start: np.ndarray,
    direction: np.ndarray,
    radius: float,
    extent: np.ndarray,
    filled: np.ndarray,
    spacing: np.ndarray,
) -> tuple[list[np.ndarray], np.ndarray, float]:
    points, bend = [start], np.zeros(3)
    for _ in range(generator.integers(6, 14)):
        bend = 0.6 * bend + generator.normal(0, 0.16, 3)
        outward = (2 * points[-1] / extent - 1) / np.minimum(BRAIN, 1.05)
        homeward = -_unit(outward) * 3 * max(float(np.linalg.norm(outward)) - 0.72, 0)
        direction = _unit(direction + bend + homeward)
        points.append(points[-1] + _STEP * direction)
        radius *= 0.982
        _draw_capsule(filled, spacing, points[-2], points[-1], max(radius, _THINNEST))
    return points, direction, radius


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-9)


def _draw_capsule(filled: np.ndarray, spacing: np.ndarray, start: np.ndarray, end: np.ndarray, radius: float) -> None:
    edge = spacing.mean()
    low = np.clip((np.minimum(start, end) - radius - edge) / spacing, 0, filled.shape).astype(int)
    high = np.clip((np.maximum(start, end) + radius + edge) / spacing + 1, 0, filled.shape).astype(int)
    box = tuple(map(slice, low, high))
    offsets = (np.moveaxis(np.mgrid[box], 0, -1) + 0.5) * spacing - start
    along = np.clip(offsets @ (end - start) / _STEP**2, 0, 1)
    distance = np.linalg.norm(offsets - along[..., None] * (end - start), axis=-1)
    filled[box] = np.maximum(filled[box], np.clip(0.5 + (radius - distance) / edge, 0, 1))


def given_vessels(path: Path, spacing: Sequence[float]) -> np.ndarray:
    """A mask's vessels at another spacing, cropped or padded so that they lie within the phantom's brain."""
    mask = read_scan(path, is_label=True)
    boxes = find_objects((mask.voxels > 0).astype(np.uint8))
    if not boxes or mask.grid.spacing is None or mask.grid.shape[2] == 1:
        raise UqsegError(f"{path} is empty, 2D or without spacing. Take it out of --mask_dir.")
    vessels = mask.voxels[boxes[0]] > 0
    axes, mirrored = to_ras(mask.grid)
    shape = np.round((vessels.shape * mask.grid.spacing)[list(axes)] / spacing).clip(1).astype(int)
    filled = Regrid(axes, mirrored, vessels.shape, tuple(shape.tolist())).image_to_network(vessels).numpy()
    margins = np.maximum(shape * [0.2, 0.2, 0], 4).astype(int)
    return gaussian_filter(np.pad(filled, margins[:, None]), 0.35)
