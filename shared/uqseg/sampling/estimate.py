"""One scan's estimate, and building it from samples that come tile by tile."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import UqsegError
from .accumulator import MEASURES, Accumulator
from .agreement import Agreement, expected_dice
from .probabilities import class_count, every_class
from .tiling import Tile
from .votes import Votes


@dataclass(frozen=True)
class Estimate:
    """One scan's result on the network's grid.

    Attributes:
        probabilities: the mean of the samples, (classes, *grid).
        maps: voxel measures by name, each (*grid).
        score: the scan's uncertainty from 0 to 1, and `score_name` its definition.
        scan_measures: that score and its alternatives, by name. Higher is less certain.
        slice_measures: for a 2D network with several samples, each slice's measures of their disagreement.
        changes: for each measure that was followed, its map's mean absolute change with the 2nd, 3rd, ... sample.
        class_scores: the score of each foreground class alone.
        votes, features: where the inferer was asked for them.
        notes: what postprocessing keeps with the estimate.
    """

    probabilities: Tensor
    maps: dict[str, Tensor]
    score: float
    score_name: str
    scan_measures: dict[str, float] = field(default_factory=dict)
    slice_measures: dict[str, list[float]] = field(default_factory=dict)
    changes: dict[str, list[float]] = field(default_factory=dict)
    class_scores: list[float] = field(default_factory=list)
    votes: Votes | None = None
    features: np.ndarray | None = None
    notes: dict[str, Any] = field(default_factory=dict)

    def cpu(self) -> "Estimate":
        maps = {name: values.cpu() for name, values in self.maps.items()}
        return replace(self, probabilities=self.probabilities.cpu(), maps=maps)


class EstimateBuilder:
    """
    Args:
        follow: note how each measure changes as samples are added.
        device: where the full-size results are held.
    """

    def __init__(
        self,
        grid: torch.Size,
        samples: int,
        measures: Collection[str],
        *,
        follow: bool,
        device: torch.device,
        votes: bool = False,
    ) -> None:
        self.grid = grid
        self.samples = samples
        self.measures = measures
        self.device = device
        self._maps = {name: torch.empty(grid, device=device) for name in measures}
        self._changes: dict[str, list[Tensor]] = {name: [] for name in measures if follow and samples > 1}
        self._latest: dict[str, Tensor] = {}
        self._accumulator = Accumulator(measures)
        self._agreement: Agreement | None = None
        self._votes = Votes(grid, samples) if votes and samples > 1 else None

    def add(self, tile: Tile, sample: Tensor, learned: Mapping[str, Tensor]) -> None:
        """Take the next sample (classes, *tile.box). A tile's samples all come before the next tile's."""
        if self._agreement is None:
            self._mean = torch.empty((class_count(sample), *self.grid), device=self.device)
            self._agreement = Agreement(self.samples, class_count(sample), sample.device, tile.sliced)
        self._agreement.add(self._accumulator.count, sample)
        self._accumulator.add(sample)
        for name, values in learned.items():
            if not tile.sliced:
                raise UqsegError(f"The learned map {name} cannot be blended over windows. Use a 2D network.")
            self._store(name, tile, values)
        for name, changes in self._changes.items():
            values = MEASURES[name](self._accumulator)
            if self._accumulator.count > 1:
                changes.append((values - self._latest[name]).abs_().sum())
            self._latest[name] = values
        if self._accumulator.count == self.samples:
            bits = self._agreement.finish_tile()
            if self._votes:
                self._votes.add(tile.box, sample.shape[1:], bits)
            mean = every_class(self._accumulator.mean.clamp_(0, 1))  # Blending weights add up to 1 only roughly.
            self._mean[(slice(None), *tile.box)] = mean
            for name in self.measures:
                self._store(name, tile, MEASURES[name](self._accumulator))
            self._accumulator = Accumulator(self.measures)

    def _store(self, name: str, tile: Tile, values: Tensor) -> None:
        if name not in self._maps:
            self._maps[name] = torch.empty(self.grid, device=self.device)
        self._maps[name][tile.box] = values

    def finish(self) -> Estimate:
        assert self._agreement is not None
        if not self._mean.sum().isfinite():
            raise UqsegError("The network's output is not finite. On a GPU, try --amp false; otherwise train again.")
        pooled, *by_class = (1 - dice for dice in expected_dice(self._mean))
        measures = {"expected_dice": pooled}
        if self.samples == 1:
            return Estimate(self._mean, self._maps, pooled, "1 - expected Dice", measures, class_scores=by_class)
        measures = self._agreement.of_scan() | measures
        return Estimate(
            self._mean,
            self._maps,
            measures["pairwise_dice"],
            "1 - mean pairwise Dice of the samples",
            measures,
            self._agreement.of_slices() if self._agreement.by_slice else {},
            {
                name: (torch.stack(changes).view(-1, self.samples - 1).sum(0) / self.grid.numel()).tolist()
                for name, changes in self._changes.items()
            },
            self._agreement.of_classes(),
            self._votes and self._votes.finish(),
        )
