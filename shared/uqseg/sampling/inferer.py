"""The inferer that every method runs through."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from monai.networks.utils import eval_mode
from torch import Tensor, nn

from ..console import progress
from ..options import as_names, one_of
from ..runtime import amp_type, cpu_copy, first_that_fits, seeded
from .accumulator import MEASURES
from .estimate import Estimate, EstimateBuilder
from .methods import Method, Sample, Sampler
from .probabilities import from_logits
from .skipping import Skipping
from .tiling import Tiling


class SamplingInferer(Inferer):
    """Streams a method's samples into their mean and measures, tile by tile.

    All runs on the network's device. Where a GPU's memory is too small, the scan and its results stay on the CPU;
    where even one tile does not fit, the network runs there too.

    Args:
        measures: voxel measures to give besides `entropy`, or `all`.
        seed: every scan starts from it, so a scan's result does not depend on the scans before it.
        amp: use float16 in the network on a GPU, or with `bf16` bfloat16. Sums are float32 everywhere.
        skipping: None makes every sample of every voxel.
        follow: note how each measure changes as samples are added.
        results_device: where full-size results are held; by default with the network.
        votes: keep which samples gave each voxel to which class.
        describe: from an image and the network to the estimate's `features`.
    """

    def __init__(
        self,
        method: Method,
        tiling: Tiling,
        *,
        measures: Any = (),
        seed: int = 0,
        amp: Any = True,
        skipping: Skipping | None = None,
        follow: bool = False,
        results_device: Any = None,
        votes: bool = False,
        describe: Callable[[Tensor, nn.Module], np.ndarray | None] = lambda image, network: None,
    ) -> None:
        names = [one_of("measures", name, [*MEASURES, "all"]) for name in ["entropy", *as_names(measures)]]
        self.method = method
        self.tiling = tiling
        self.measures = list(MEASURES if "all" in names else dict.fromkeys(names))
        self.seed = seed
        self.amp_type = amp_type(amp)
        self.skipping = skipping
        self.follow = follow
        self.results_device = results_device
        # Checkpoints are known by the public settings, and these two change no result.
        self._votes = votes
        self._describe = describe

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> list[Estimate]:
        """The estimate of each image of `inputs` (batch, channels, *grid); or, of each image, every part's."""
        self.method.check(network)
        with eval_mode(network):
            return [estimate for image in inputs.as_subclass(Tensor) for estimate in self._fitted(image, network)]

    def _fitted(self, image: Tensor, network: nn.Module) -> list[Estimate]:
        device = next(network.parameters(), image).device
        return first_that_fits(
            lambda: self._estimates(image.to(device), network, device),
            lambda: self._estimates(image.cpu(), network, device),
            lambda: self._estimates(image.cpu(), cpu_copy(network), torch.device("cpu")),
        )

    def _estimates(self, image: Tensor, network: nn.Module, device: torch.device) -> list[Estimate]:
        grid, results = image.shape[1:], self.results_device or image.device
        build = partial(EstimateBuilder, measures=self.measures, follow=self.follow, device=results, votes=self._votes)
        builders = [(set(part), build(grid, len(part))) for part in self.method.parts]
        skipping = self._skipping_for(image, network, device)
        passes = self.tiling.count(image) * self.method.samples
        bar = progress(title="This scan", unit="pass", total=passes, leave=False, delay=5)
        with bar, seeded(self.seed, device), self.method.sampler(network) as sampler:
            for tile in self.tiling.tiles(image):
                for index, sample in enumerate(self._samples(sampler, tile.batch.to(device), skipping)):
                    probabilities = tile.finish(index, sample.probabilities.to(image.device))
                    for part, builder in builders:
                        if index in part:
                            builder.add(tile, probabilities, sample.learned)
                    bar.update()
        features = self._describe(image, network)
        return [replace(builder.finish(), features=features) for _, builder in builders]

    def _skipping_for(self, image: Tensor, network: nn.Module, device: torch.device) -> Skipping | None:
        if self.skipping is None or self.method.samples <= max(self.skipping.scouts, self.method.least_scouts):
            return None
        if not self.skipping.least_share:
            return self.skipping
        tiles = list(self.tiling.tiles(image))
        # What there is to find lies mostly in the middle.
        order = sorted(range(len(tiles)), key=lambda index: abs(index - len(tiles) // 2))
        with seeded(self.seed, device), self.method.sampler(network) as sampler:
            firsts = (next(self._samples(sampler, tiles[index].batch.to(device), None)) for index in order)
            return self.skipping if self.skipping.suits(firsts, image[0].numel()) else None

    def _samples(self, sampler: Sampler, batch: Tensor, skipping: Skipping | None) -> Iterator[Sample]:
        stream = sampler(batch)

        def draw(make: Callable[[], Tensor | Sample]) -> Sample:
            with torch.autocast(batch.device.type, self.amp_type, enabled=bool(self.amp_type) and batch.is_cuda):
                output = make()
            return output if isinstance(output, Sample) else Sample(from_logits(output))

        if not skipping:
            return (draw(stream.__next__) for _ in range(self.method.samples))
        samples, order = skipping.samples(stream, draw, self.method), list(self.method.scouting_order)
        if self.follow and order != sorted(order):  # The changes are those of the method's own order.
            return (sample for _, sample in sorted(zip(order, samples, strict=True), key=itemgetter(0)))
        return samples
