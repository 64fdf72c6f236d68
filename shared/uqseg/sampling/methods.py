"""Uncertainty methods. A method is only a source of samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from torch import Tensor, nn


@dataclass(frozen=True)
class Sample:
    """What a method yields where logits will not do.

    Attributes:
        probabilities: (batch, classes, ...).
        learned: maps that the network predicts, by name, each (batch, ...).
    """

    probabilities: Tensor
    learned: Mapping[str, Tensor] = field(default_factory=dict)


def softmax(logits: Tensor) -> Tensor:
    # Softmax over a few channels is slow while they are the innermost axis.
    return logits.contiguous().float().softmax(1)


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

    def check(self, network: nn.Module) -> None:
        """Refuse a network that cannot serve this method, and name the training option that it lacks."""

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        """Set up the sampling of one scan. The network is in eval mode, and torch's generators are freshly seeded."""
        yield lambda batch: (network(batch) for _ in range(self.samples))
