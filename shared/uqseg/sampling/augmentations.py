"""Changes to a batch that test-time augmentation can undo on the network's output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from torch import Tensor

from .parts import Part


class Invertible(Protocol):
    """It must be hashable, as a frozen dataclass is. Batches are (batch, channels, ...).

    It may have a signed `strength`, by which skipping takes the strongest changes first.
    """

    def apply(self, batch: Tensor, size_multiple: int) -> Tensor:
        """The changed batch. If its size changes, each side must be a multiple of `size_multiple`."""
        ...

    def invert(self, probabilities: Tensor, shape: Sequence[int]) -> Tensor:
        """Bring the output for a changed batch back to the batch's own grid, of this `shape`."""
        ...


@runtime_checkable
class InvertibleInParts(Protocol):
    def apply_to_part(self, batch: Tensor, size_multiple: int, part: Part) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """The piece of `apply`'s result that the part needs, and the way from its probabilities to the part's."""
        ...


@dataclass(frozen=True)
class Flip:
    """Mirrors the given spatial axes."""

    axes: tuple[int, ...]

    def apply(self, batch: Tensor, size_multiple: int = 1) -> Tensor:
        return batch.flip([axis + 2 for axis in self.axes])

    def invert(self, probabilities: Tensor, shape: Sequence[int]) -> Tensor:
        return self.apply(probabilities)


def mirror_images(samples: int) -> list[Flip | None]:
    """Up to `samples` of a volume's eight mirror images. Each pair mirrors every axis once."""
    flips = [(), (0, 1, 2), (0,), (1, 2), (1,), (0, 2), (2,), (0, 1)]
    return [Flip(axes) if axes else None for axes in flips[:samples]]
