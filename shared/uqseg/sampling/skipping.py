"""Sampling only where there may be something to find."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, cycle, islice

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from .methods import Method, Sample, Stream
from .parts import Part, find_parts
from .probabilities import foreground

# Calls something that gives a method's output, in the inferer's precision.
Draw = Callable[[Callable[[], Tensor | Sample]], Sample]

_ROUND = 4  # What is sampled is chosen again after so many samples, and by them.
_RISE = 14  # With 30 samples, the bound is `below` times half of those made.
_ALWAYS_SAMPLED = 0.25  # Even in a lone pixel, and whatever the bound
_MOST_OF_A_TILE = 0.7  # With their margins, parts that add up to more are no faster than the whole.


@dataclass(frozen=True)
class Skipping:
    """A tile's first samples are its scouts. Where the latest samples find nothing, they are used again in turn.

    Their mean in place of the rest would lower the variance there.

    Args:
        below: samples find something where their mean foreground probability reaches this. It is averaged over
            3x3 pixels, since dropout strews lone pixels over the background.
        context: the later samples of a slice see only boxes around what was found, with this many pixels more.
            With None they see the whole tile or nothing, as a network with instance norm must.
        least_share: a scan with less foreground than this is sampled whole, since stray pixels decide its score.
    """

    below: float
    scouts: int = 2
    context: int | None = None
    least_share: float = 0.0

    def suits(self, samples: Iterable[Sample], voxels: int) -> bool:
        """Whether one sample of each tile holds enough foreground. It stops drawing as soon as that is so."""
        counts = (int((foreground(sample.probabilities) > 0.5).sum()) for sample in samples)
        return any(total >= self.least_share * voxels for total in accumulate(counts, initial=0))

    def samples(self, stream: Iterator[Tensor | Sample], draw: Draw, method: Method) -> Iterator[Sample]:
        """A tile's samples."""
        if isinstance(stream, Stream):
            stream = stream.in_order(method.scouting_order)
        count = method.samples
        scouts, latest = min(max(self.scouts, method.least_scouts), count), []
        for _ in range(scouts):
            latest.append(draw(stream.__next__))
            yield latest[-1]
        made = scouts
        while made < count:
            # The fewer samples are left, the less they could change, so the bound rises.
            found = _found(latest, self.below * (1 + _RISE * (made - scouts) / (count - scouts)))
            if not found.any():
                yield from islice(cycle(latest[::-1]), count - made)
                return
            if self.context is None or not isinstance(stream, Stream):
                yield from (draw(stream.__next__) for _ in range(count - made))
                return
            parts = find_parts(found.cpu().numpy(), self.context)
            share = sum(found[:, None][part.index].numel() for part in parts) / found.numel()
            for earlier in latest[::-1][: count - made]:
                latest.append(
                    _patched(earlier, parts, stream, draw) if share < _MOST_OF_A_TILE else draw(stream.__next__)
                )
                made += 1
                yield latest[-1]
            latest = latest[-max(_ROUND, scouts) :]


def _found(samples: list[Sample], bound: float) -> Tensor:
    mean = reduce(torch.add, (foreground(sample.probabilities) for sample in samples)) / len(samples)
    return (avg_pool2d(mean, 3, 1, 1, count_include_pad=False) >= bound) | (mean >= _ALWAYS_SAMPLED)


def _patched(earlier: Sample, parts: list[Part], stream: Stream, draw: Draw) -> Sample:
    """The stream's next sample, made for the parts alone and set into an earlier one."""
    step, patched = next(stream.steps), earlier.probabilities.clone()
    for part in parts:
        wanted = torch.from_numpy(part.wanted).to(patched.device)
        patched[part.index] = draw(partial(step, part)).probabilities.where(wanted, patched[part.index])
    return Sample(patched)
