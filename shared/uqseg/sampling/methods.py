"""Uncertainty methods. A method is only a source of samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from torch import Tensor, nn

from .parts import Part


@dataclass(frozen=True)
class Sample:
    """What a method yields where logits will not do.

    Attributes:
        probabilities: (batch, classes, ...); of two classes, the foreground's channel is enough.
        learned: maps that the network predicts, by name, each (batch, ...).
    """

    probabilities: Tensor
    learned: Mapping[str, Tensor] = field(default_factory=dict)


class Stream(Iterator[Tensor | Sample]):
    """Samples that can also be made for a part of the batch. Each step takes a part, or None for the whole."""

    def __init__(self, steps: Iterable[Callable[[Part | None], Tensor | Sample]]) -> None:
        self.steps = iter(steps)

    def __next__(self) -> Tensor | Sample:
        return next(self.steps)(None)

    def in_order(self, order: Iterable[int]) -> "Stream":
        steps = list(self.steps)
        return Stream(steps[index] for index in order)


# Yields the logits (batch, classes, ...) of each sample of a batch, in the same order for every batch.
Sampler = Callable[[Tensor], Iterator[Tensor | Sample]]


class Method:
    """The class that every method extends. On its own it repeats the network's plain pass."""

    name = "baseline"

    def __init__(self, samples: int = 1) -> None:
        self.samples = samples

    @property
    def parts(self) -> Sequence[Sequence[int]]:
        """For each estimate that the samples make, the indices of those that it takes."""
        return [range(self.samples)]

    @property
    def least_scouts(self) -> int:
        """The first samples that must all have seen a place before the others may skip it. By default, all."""
        return self.samples

    @property
    def scouting_order(self) -> Sequence[int]:
        """The order of a `Stream`'s samples when work is skipped: those that stray most from the others first."""
        return range(self.samples)

    def check(self, network: nn.Module) -> None:
        """Refuse a network that cannot serve this method, and name the training option that it lacks."""

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        """Set up the sampling of one scan. The network is in eval mode, and torch's generators are freshly seeded."""
        yield lambda batch: (network(batch) for _ in range(self.samples))
