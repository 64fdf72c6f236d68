"""The inferer that every method runs through."""

from typing import Any

import torch
from monai.inferers import Inferer
from monai.networks.utils import eval_mode
from torch import Tensor, nn

from ..console import progress
from ..options import as_flag, as_names, one_of
from ..runtime import seeded
from .accumulator import MEASURES
from .estimate import Estimate, EstimateBuilder
from .methods import Method, Sample, softmax
from .tiling import Tiling


class SamplingInferer(Inferer):
    """Streams a method's samples into their mean and measures, tile by tile.

    Args:
        measures: voxel measures to give besides `entropy`, or `all`.
        seed: every scan starts from it, so a scan's result does not depend on the scans before it.
        amp: use float16 in the network on a GPU. Sums are float32 everywhere.
        follow: note how each measure changes as samples are added.
        results_device: where full-size results are held; by default with the input.
    """

    def __init__(
        self,
        method: Method,
        tiling: Tiling,
        *,
        measures: Any = (),
        seed: int = 0,
        amp: Any = True,
        follow: bool = False,
        results_device: Any = None,
    ) -> None:
        names = [one_of("measures", name, [*MEASURES, "all"]) for name in ["entropy", *as_names(measures)]]
        self.method = method
        self.tiling = tiling
        self.measures = list(MEASURES if "all" in names else dict.fromkeys(names))
        self.seed = seed
        self.amp = as_flag(amp)
        self.follow = follow
        self.results_device = results_device

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> list[Estimate]:
        """The estimate of each image of `inputs` (batch, channels, *grid); or, of each image, every part's."""
        self.method.check(network)
        with eval_mode(network):
            return [estimate for image in inputs.as_subclass(Tensor) for estimate in self._estimates(image, network)]

    def _estimates(self, image: Tensor, network: nn.Module) -> list[Estimate]:
        samples, device = self.method.samples, self.results_device or image.device
        builders = [
            (set(part), EstimateBuilder(image.shape[1:], len(part), self.measures, follow=self.follow, device=device))
            for part in self.method.parts
        ]
        bar = progress(title="This scan", unit="pass", total=self.tiling.count(image) * samples, leave=False, delay=5)
        with bar, seeded(self.seed, image.device), self.method.sampler(network) as sampler:
            for tile in self.tiling.tiles(image):
                stream = sampler(tile.batch)
                for index in range(samples):
                    with torch.autocast(image.device.type, enabled=self.amp and image.is_cuda):
                        output = next(stream)
                    sample = output if isinstance(output, Sample) else Sample(softmax(output))
                    probabilities = tile.finish(index, sample.probabilities)
                    for part, builder in builders:
                        if index in part:
                            builder.add(tile, probabilities, sample.learned)
                    bar.update()
        return [builder.finish() for _, builder in builders]
