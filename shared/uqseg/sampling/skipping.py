"""Sampling only where there may be something to find."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from .methods import Sample, Stream
from .probabilities import foreground

Box = tuple[slice, ...]
# Calls something that gives a method's output, in the inferer's precision.
Draw = Callable[[Callable[[], Tensor | Sample]], Sample]

_MOST_OF_A_TILE = 0.8  # Parts that add up to more are no faster than the whole.


@dataclass(frozen=True)
class Skipping:
    """A tile's first samples are its scouts. Where the samples so far find nothing, their mean stands for the rest.

    Args:
        below: samples find something where their mean foreground probability reaches this. It is averaged over
            3x3 pixels, since dropout strews lone pixels over the background.
        context: the later samples of a slice see only boxes around what was found, with this many pixels more.
            With None they see the whole tile, as a network with instance norm must.
        least_share: a scan with less foreground than this is sampled whole, since stray pixels decide its score.
        crop: from an image (channels, *grid) to the box outside which all is certain background.
    """

    below: float
    scouts: int = 3
    context: int | None = None
    least_share: float = 0.0
    crop: Callable[[Tensor], Box] | None = None

    def suits(self, samples: Iterable[Sample], voxels: int) -> bool:
        """Whether one sample of each tile holds enough foreground. It stops drawing as soon as that is so."""
        counts = (int((foreground(sample.probabilities) > 0.5).sum()) for sample in samples)
        return any(total >= self.least_share * voxels for total in accumulate(counts, initial=0))

    def samples(self, stream: Iterator[Tensor | Sample], draw: Draw, count: int, least_scouts: int) -> Iterator[Sample]:
        """A tile's `count` samples. What is sampled is chosen again each time that their number has doubled."""
        make: Callable[[], Sample] = partial(draw, stream.__next__)
        total, choose_at = torch.zeros(()), max(self.scouts, least_scouts)
        for index in range(count):
            if index == choose_at:
                mean, choose_at = total / index, 2 * index
                found = avg_pool2d(foreground(mean), 3, 1, 1, count_include_pad=False) >= self.below
                if not found.any():
                    yield from [Sample(mean)] * (count - index)
                    return
                make = partial(draw, stream.__next__)
                if isinstance(stream, Stream) and (parts := self._parts(found.cpu().numpy(), stream.size_multiple)):
                    make = partial(next, _patched(mean, parts, stream, draw))
            sample = make()
            total = total + sample.probabilities
            yield sample

    def _parts(self, found: np.ndarray, size_multiple: int) -> list["_Part"]:
        """Empty if the whole tile should be sampled."""
        if self.context is None:
            return []
        parts, grid = [], found.shape[1:]
        for box in _clusters(found.any(0), tuple(slice(0, side) for side in grid), 2 * self.context):
            rows = np.flatnonzero(found[(slice(None), *box)].reshape(len(found), -1).any(1)).tolist()
            # The cut misleads the network, so the outer half of the context is not used.
            seen, used = _grown(box, grid, self.context, size_multiple), _grown(box, grid, self.context // 2, 1)
            parts.append(_Part(rows, seen, used))
        size = sum(len(part.rows) * math.prod(side.stop - side.start for side in part.seen) for part in parts)
        return parts if size < _MOST_OF_A_TILE * found.size else []


@dataclass(frozen=True)
class _Part:
    """Of the batch's `rows`, the network gets the box `seen`, and its output counts in the box `used`."""

    rows: list[int]
    seen: Box
    used: Box

    @property
    def inside(self) -> Box:
        pairs = zip(self.used, self.seen, strict=True)
        return (slice(None), slice(None), *(slice(a.start - b.start, a.stop - b.start) for a, b in pairs))


def _patched(mean: Tensor, parts: list[_Part], stream: Stream, draw: Draw) -> Iterator[Sample]:
    """The stream's next samples, made for the parts alone and set into the mean."""
    crops = [stream.batch[(part.rows, slice(None), *part.seen)] for part in parts]
    for step in stream.steps:
        whole = mean.clone()
        for part, crop in zip(parts, crops, strict=True):
            whole[(part.rows, slice(None), *part.used)] = draw(partial(step, crop)).probabilities[part.inside]
        yield Sample(whole)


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


def _grown(box: Box, grid: tuple[int, ...], margin: int, multiple: int) -> Box:
    starts = [max((side.start - margin) // multiple * multiple, 0) for side in box]
    stops = [math.ceil((side.stop + margin) / multiple) * multiple for side in box]
    return tuple(map(slice, starts, map(min, stops, grid)))
