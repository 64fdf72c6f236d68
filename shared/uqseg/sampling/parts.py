"""Parts of a batch of slices, which samples may be confined to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Part:
    """A sample is wanted for the pixels `wanted` of `box`, in the batch's `rows`. They need `margin` pixels around."""

    rows: list[int]
    box: Box
    wanted: np.ndarray
    margin: int

    @cached_property
    def outline(self) -> np.ndarray:
        """The indices (points, 2) in the slice of the first and the last wanted pixel of each line."""
        lines = np.flatnonzero(self.wanted.any(1))
        ends = self.wanted.argmax(1), self.wanted.shape[1] - 1 - self.wanted[:, ::-1].argmax(1)
        points = np.concatenate([np.stack([lines, end[lines]], 1) for end in ends])
        return points + [side.start for side in self.box]

    @property
    def index(self) -> Any:
        """Into (batch, channels, ...)."""
        return (self.rows, slice(None), *self.box)


def find_parts(found: np.ndarray, context: int) -> list[Part]:
    """Parts that give each found pixel (batch, ...) some context. A cut misleads a network, so half is margin."""
    parts, grid = [], found.shape[1:]
    for box in _clusters(np.asarray(found.any(0)), whole(grid), 2 * context):
        rows = np.flatnonzero(found[(slice(None), *box)].reshape(len(found), -1).any(1)).tolist()
        box = grown(box, grid, context // 2)
        wanted = maximum_filter(found[(slice(None), *box)].any(0), 2 * (context // 2) + 1, mode="constant")
        parts.append(Part(rows, box, wanted, context - context // 2))
    return parts


def _clusters(mask: np.ndarray, box: Box, gap: int) -> list[Box]:
    """Tight boxes around the mask within `box`, cut apart wherever more than `gap` empty lines run through."""
    for axis, side in enumerate(box):
        held = side.start + np.flatnonzero(mask[box].any(tuple(set(range(mask.ndim)) - {axis})))
        runs = np.split(held, 1 + np.flatnonzero(np.diff(held) > gap))
        boxes = [(*box[:axis], slice(int(run[0]), int(run[-1]) + 1), *box[axis + 1 :]) for run in runs]
        if len(boxes) > 1:
            return [cluster for part in boxes for cluster in _clusters(mask, part, gap)]
        (box,) = boxes
    return [box]


def whole(grid: Sequence[int]) -> Box:
    return tuple(slice(0, side) for side in grid)


def grown(box: Box, grid: Sequence[int], margin: int, multiple: int = 1) -> Box:
    """By a margin, and then out to multiples, as far as the grid goes."""
    starts = [max((side.start - margin) // multiple * multiple, 0) for side in box]
    stops = [math.ceil((side.stop + margin) / multiple) * multiple for side in box]
    return tuple(map(slice, starts, map(min, stops, grid)))


def within(inner: Box, outer: Box) -> Box:
    """Where one box lies in another."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
