"""Sampling only where there may be something to find."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from .methods import Sample, Stream
from .parts import Part, find_parts
from .probabilities import foreground

# Calls something that gives a method's output, in the inferer's precision.
Draw = Callable[[Callable[[], Tensor | Sample]], Sample]

_MOST_OF_A_TILE = 0.7  # With their margins, parts that add up to more are no faster than the whole.


@dataclass(frozen=True)
class Skipping:
    """A tile's first samples are its scouts. Where the samples so far find nothing, their mean stands for the rest.

    Args:
        below: samples find something where their mean foreground probability reaches this. It is averaged over
            3x3 pixels, since dropout strews lone pixels over the background.
        context: the later samples of a slice see only boxes around what was found, with this many pixels more.
            With None they see the whole tile, as a network with instance norm must.
        least_share: a scan with less foreground than this is sampled whole, since stray pixels decide its score.
    """

    below: float
    scouts: int = 3
    context: int | None = None
    least_share: float = 0.0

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
                if isinstance(stream, Stream) and self.context is not None:
                    parts = find_parts(found.cpu().numpy(), self.context)
                    if sum(mean[part.index].numel() for part in parts) < _MOST_OF_A_TILE * mean.numel():
                        make = partial(_patched, mean, parts, stream, draw)
            sample = make()
            total = total + sample.probabilities
            yield sample


def _patched(mean: Tensor, parts: list[Part], stream: Stream, draw: Draw) -> Sample:
    """The stream's next sample, made for the parts alone and set into the mean."""
    step, patched = next(stream.steps), mean.clone()
    for part in parts:
        patched[part.index] = draw(partial(step, part)).probabilities
    return Sample(patched)
