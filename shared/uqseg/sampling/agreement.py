"""How far a scan's samples agree, as one number by which cases rank."""

import torch
from torch import Tensor

from ..data.regrid import most_probable

_VOXELS_AT_ONCE = 1 << 18  # Bounds the unpacked masks, and keeps float32 counts exact.


class Agreement:
    """Counts the voxels that each pair of samples gives to the same class.

    Masks are held one bit a voxel and class, and only for the current tile.
    """

    def __init__(self, samples: int, channels: int, device: torch.device) -> None:
        self.overlaps = torch.zeros(channels - 1, samples, samples, dtype=torch.float64, device=device)
        self._classes = torch.arange(1, channels, dtype=torch.uint8, device=device)[:, None]
        self._samples = torch.arange(samples, device=device)
        self._bytes: list[Tensor] = []

    def add(self, index: int, probabilities: Tensor) -> None:
        """Take sample `index` of the current tile. Samples come in order."""
        masks = (most_probable(probabilities).flatten() == self._classes).view(torch.uint8)
        if index % 8 == 0:
            self._bytes.append(masks)
        else:
            self._bytes[-1].add_(masks, alpha=1 << index % 8)

    def finish_tile(self) -> None:
        shifts = (self._samples % 8).to(torch.uint8)[:, None]
        for overlaps, packed in zip(self.overlaps, torch.stack(self._bytes, 1), strict=True):
            for chunk in packed[:, packed.amax(0) > 0].split(_VOXELS_AT_ONCE, dim=1):
                masks = (chunk[self._samples // 8] >> shifts & 1).float()
                overlaps += masks @ masks.T
        self._bytes = []

    def pairwise_dice(self) -> float:
        """The mean foreground Dice over unordered pairs, with the classes pooled. Two empty masks agree."""
        overlaps = self.overlaps.sum(0)
        first, second = torch.triu_indices(len(overlaps), len(overlaps), offset=1, device=overlaps.device)
        sizes = overlaps[first, first] + overlaps[second, second]
        return torch.where(sizes > 0, 2 * overlaps[first, second] / sizes, 1).mean().item()


def expected_dice(probabilities: Tensor) -> float:
    """The pooled foreground Dice that the mask should reach if the probabilities (classes, ...) are right."""
    in_mask = most_probable(probabilities) > 0
    if not in_mask.any():
        # An empty mask scores 1 or 0. It is taken to be wrong as often as its most doubtful voxel.
        return probabilities[0].min().item()
    overlap = probabilities[:, in_mask].amax(0).sum()
    return (2 * overlap / (in_mask.sum() + probabilities[1:].sum())).item()
