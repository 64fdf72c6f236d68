"""A scan's slices and overlays as pictures, small enough for one page."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image

from ..data.classes import UNLABELLED
from ..data.regrid import Regrid, in_c_order
from ..runtime import ahead, few_threads
from .pictures import ERROR_COLOURS, HEAT, NO_LABEL, class_colour, data_url, error_regions, shown_reference

_LONGEST_SIDE = 768
_HEAT_LEVELS = 16
_PROBES = 3
_SLAB = 16


@dataclass(frozen=True)
class Slicing:
    """
    Attributes:
        axes, mirrored: as in `Regrid`, from the scan to (slices, rows, columns).
        aspect: a picture's height over its width.
        percentiles: the intensities that are black and white.
    """

    name: str
    axes: tuple[int, ...]
    mirrored: tuple[int, ...]
    aspect: float
    percentiles: tuple[float, float]
    orientation: str = ""


# A bundle's way to page through a postprocessed case
Slicer = Callable[[Mapping[str, Any]], Slicing]


def _palette(colours: list[str], opacity: int) -> bytes:
    rows = [[round(255 * part) for part in to_rgb(colour)] + [opacity] for colour in colours]
    return bytes([0] * 4 + [value for row in rows for value in row])


_LEVELS = np.linspace(0, 255, _HEAT_LEVELS).astype(int)
_HEAT_PALETTE = np.column_stack([HEAT[_LEVELS], np.minimum(3 * _LEVELS, 255)]).astype(np.uint8).tobytes()
_ERROR_PALETTE = _palette([*ERROR_COLOURS.values(), NO_LABEL], 170)


class Viewer:
    def __init__(self, case: Mapping[str, Any], slicing: Slicing) -> None:
        shape = case["scan"].grid.shape
        self.slicing = slicing
        self._regrid = regrid = Regrid(slicing.axes, slicing.mirrored, shape, shape)
        self._grey = regrid.turn(case["scan"].voxels)
        sample = self._grey[:: max(len(self._grey) // 16, 1), ::2, ::2]
        self._window = np.percentile(sample, slicing.percentiles)
        if self._window[0] == self._window[1]:
            self._window = np.array([self._grey.min(), self._grey.max()], float)
        self._mask, self._entropy = (regrid.turn(values) for values in (case["pred"], case["maps"]["entropy"]))
        self._reference = regrid.turn(shown_reference(case)) if "reference" in case else None
        self._mask_palette = _palette([class_colour(channel + 1) for channel in range(len(case["amounts"]))], 150)

    @staticmethod
    def as_stored(case: Mapping[str, Any]) -> Slicing:
        """For a config that names no slicer."""
        columns, rows, _ = case["scan"].grid.shape
        return Slicing("Slice", (2, 1, 0), (), rows / columns, (0, 100))

    @property
    def fullest(self) -> int:
        """The slice that holds most of the mask, or the central one."""
        sizes = np.count_nonzero(self._mask, axis=(1, 2))
        return int(sizes.argmax()) if sizes.any() else len(sizes) // 2

    def place(self, voxel: list[int]) -> list[float]:
        """A voxel's slice, and its shares of the picture's height and width."""
        (index, row, column), (_, rows, columns) = self._regrid.index_to_turned(voxel), self._grey.shape
        return [index, round((row + 0.5) / rows, 4), round((column + 0.5) / columns, 4)]

    def slices(self, budget: int) -> list[dict[str, str]]:
        """Each slice's pictures as data URLs, at the finest size at which all take at most `budget` characters."""
        count, side = len(self._grey), float(min(max(self._grey.shape[1:]), _LONGEST_SIDE))
        while side >= 8:
            size = 0.0
            if count > 4 * _PROBES:
                probes = np.linspace(0, count - 1, 2 * _PROBES + 1).astype(int)[1::2]
                size = _size(self._slab(index, 1, round(side))[0] for index in probes) * count / _PROBES
            if size <= budget:
                slabs = ahead(partial(self._slab, count=_SLAB, side=round(side)), range(0, count, _SLAB), few_threads())
                slices = [urls for slab in slabs for urls in slab]
                if (size := _size(slices)) <= budget:
                    return slices
            side *= 0.93 * math.sqrt(max(budget, 0) / size)
        return []

    def _slab(self, start: int, count: int, side: int) -> list[dict[str, str]]:
        volumes = (self._grey, self._mask, self._entropy, self._reference)
        parts = [in_c_order(volume[start : start + count]) for volume in volumes if volume is not None]
        return [self._slice(side, *planes) for planes in zip(*parts, strict=True)]

    def _slice(
        self, side: int, voxels: np.ndarray, mask: np.ndarray, entropy: np.ndarray, reference: Any = None
    ) -> dict[str, str]:
        low, high = self._window
        grey = (voxels.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
        picture = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
        size = min(picture.width, side), min(picture.height, side)
        urls = {"scan": data_url(picture.resize(size, Image.Resampling.BOX), "JPEG", quality=75)}
        heat = (np.minimum(entropy, 1) * (_HEAT_LEVELS - 1) + 0.5).astype(np.uint8)
        overlays = {"mask": (mask, self._mask_palette), "uncertainty": (heat, _HEAT_PALETTE)}
        if reference is not None:
            kinds = [*error_regions(mask, reference), reference == UNLABELLED]
            overlays["errors"] = np.select(kinds, np.arange(1, 5, dtype=np.uint8), np.uint8(0)), _ERROR_PALETTE
        for name, (values, palette) in overlays.items():
            if values.any():
                overlay = Image.fromarray(_shrunk(values, size))
                overlay.putpalette(palette, "RGBA")
                urls[name] = data_url(overlay, "PNG", compress_level=1)
        return urls


def _shrunk(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """By each cell's highest value, so that a thin structure stays."""
    for axis, side in enumerate(size[::-1]):
        if side < values.shape[axis]:
            edges = np.arange(side + 1) * values.shape[axis] // side
            taps = (np.minimum(edges[:-1] + step, edges[1:] - 1) for step in range(np.diff(edges).max()))
            values = np.maximum.reduce([values.take(tap, axis) for tap in taps])
    return np.ascontiguousarray(values)


def _size(slices: Any) -> int:
    return sum(len(name) + len(url) + 12 for urls in slices for name, url in urls.items())
