"""How far a scan's samples agree, as numbers by which cases rank."""

import torch
from torch import Tensor

from ..data.regrid import most_probable

_VOXELS_AT_ONCE = 1 << 18  # Bounds the unpacked masks, and keeps float32 counts exact.


class Agreement:
    """Counts the voxels that each pair of samples gives to the same class.

    Masks are held one bit a voxel and class, and only for the current tile. The foreground as a whole is a last
    class, from which the background's counts follow without a dense mask.

    Args:
        by_slice: count each slice along a tile's first axis apart.
    """

    def __init__(self, samples: int, channels: int, device: torch.device, by_slice: bool = False) -> None:
        self.by_slice = by_slice
        self._classes = torch.arange(1, channels, dtype=torch.uint8, device=device)[:, None]
        self._samples = torch.arange(samples, device=device)
        self._bytes: list[Tensor] = []
        self._pieces: list[tuple[Tensor, ...]] = []

    def add(self, index: int, probabilities: Tensor) -> None:
        """Take sample `index` of the current tile. Samples come in order."""
        shape = probabilities.shape[1] if self.by_slice else 1, 1, -1
        if len(probabilities) == 1:
            masks = (probabilities > 0.5).reshape(shape).view(torch.uint8)
        else:
            masks = (most_probable(probabilities).reshape(shape) == self._classes).view(torch.uint8)
        if index % 8 == 0:
            self._bytes.append(masks)
        else:
            self._bytes[-1].add_(masks, alpha=1 << index % 8)

    def finish_tile(self) -> Tensor:
        """Count the tile, and hand over its bits (slices or 1, classes, bytes, voxels)."""
        bits = torch.stack(self._bytes, 2)
        for piece in bits:
            counts = [self._count(packed) for packed in piece]
            # A sample gives a voxel one class, so the classes' bits add up without a carry.
            counts.append(counts[0] if len(piece) == 1 else self._count(piece.sum(0, dtype=torch.uint8)))
            overlaps, in_all, in_any = (torch.stack(column) for column in zip(*counts, strict=True))
            found = (overlaps, in_all, in_any, in_all.new_tensor([piece.shape[-1]]))
            if self.by_slice or not self._pieces:
                self._pieces.append(found)
                continue
            # Small tensors kept from each of a scan's many windows would fragment the heap.
            for total, values in zip(self._pieces[0], found, strict=True):
                total += values
        self._bytes = []
        return bits

    def _count(self, packed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One class's overlap for each pair of samples, and its voxels in all samples and in any."""
        samples, held = len(self._samples), packed[:, packed.amax(0) > 0]
        overlaps = packed.new_zeros((samples, samples), dtype=torch.float64)
        in_all = overlaps.new_zeros(())
        for chunk in held.split(_VOXELS_AT_ONCE, dim=1):
            masks = (chunk[self._samples // 8] >> (self._samples % 8).to(torch.uint8)[:, None] & 1).float()
            overlaps += masks @ masks.T
            in_all += masks.amin(0).sum()
        return overlaps, in_all, in_all.new_tensor(held.shape[1])

    def of_scan(self) -> dict[str, float]:
        totals = (column.sum(0, keepdim=True) for column in self._columns())
        return {name: values.item() for name, values in _disagreement(*totals).items()}

    def of_classes(self) -> list[float]:
        """1 minus each class's mean pairwise Dice."""
        shared, sizes = _pairs(self._columns()[0].sum(0)[:-1])
        return (1 - _ratio(2 * shared, sizes).mean(1)).tolist()

    def of_slices(self) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in _disagreement(*self._columns()).items()}

    def _columns(self) -> list[Tensor]:
        return [torch.stack(column) for column in zip(*self._pieces, strict=True)]


def _ratio(part: Tensor, whole: Tensor) -> Tensor:
    return torch.where(whole > 0, part / whole, 1)


def _pairs(overlaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair of samples' overlap, and the sum of their sizes."""
    first, second = torch.triu_indices(overlaps.shape[-1], overlaps.shape[-1], offset=1, device=overlaps.device)
    return overlaps[..., first, second], overlaps[..., first, first] + overlaps[..., second, second]


def _disagreement(overlaps: Tensor, in_all: Tensor, in_any: Tensor, voxels: Tensor) -> dict[str, Tensor]:
    """1 minus the pooled foreground Dice, iDais and iIoU, for each piece. Where all masks lack a class, they agree."""
    shared, sizes = _pairs(overlaps)
    pooled = _ratio(2 * shared[:, :-1].sum(1), sizes[:, :-1].sum(1))
    # From here on the last class is the background, in place of the foreground.
    shared[:, -1], sizes[:, -1] = voxels - sizes[:, -1] + shared[:, -1], 2 * voxels - sizes[:, -1]
    common = torch.cat([in_all[:, :-1], voxels - in_any[:, -1:]], 1)
    union = torch.cat([in_any[:, :-1], voxels - in_all[:, -1:]], 1)
    return {
        "pairwise_dice": 1 - pooled.mean(1),
        "idais": 1 - _ratio(2 * shared, sizes).mean((1, 2)),
        "iiou": 1 - _ratio(common, union).mean(1),
    }


def expected_dice(probabilities: Tensor) -> list[float]:
    """The Dice that the mask should reach if the probabilities (classes, ...) are right: pooled, then by class."""
    totals = probabilities.new_zeros(3, len(probabilities), dtype=torch.float64)
    # In pieces, or the temporaries of a whole scan would be the run's peak of memory.
    for piece in probabilities.flatten(1).split(16 * _VOXELS_AT_ONCE, 1):
        winners = most_probable(piece)
        voxels = winners.nonzero()[:, 0]
        channels = winners[voxels].long()
        totals[0] += channels.bincount(piece[channels, voxels].double(), len(piece))
        totals[1] += channels.bincount(minlength=len(piece))
        totals[2, 1:] += piece[1:].sum(1)
    totals[:, 0] = totals[:, 1:].sum(1)

    def if_empty(channel: int) -> float:
        # An empty mask scores 1 or 0. It is taken to be wrong as often as its most doubtful voxel.
        return (1 - probabilities[channel].max() if channel else probabilities[0].min()).item()

    return [
        2 * overlap / (found + expected) if found else if_empty(channel)
        for channel, (overlap, found, expected) in enumerate(totals.T.tolist())
    ]
