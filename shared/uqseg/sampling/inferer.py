"""The inferer that every method runs through."""

from dataclasses import dataclass
from typing import Any

import torch
from monai.inferers import Inferer
from monai.networks.utils import eval_mode
from torch import Tensor, nn

from ..console import progress
from ..errors import UqsegError
from ..options import as_flag, as_names, one_of
from ..runtime import seeded
from .accumulator import MEASURES, Accumulator
from .agreement import Agreement, expected_dice
from .methods import Method
from .tiling import Tiling


@dataclass(frozen=True)
class Estimate:
    """One scan's result on the network's grid.

    Attributes:
        probabilities: the mean of the samples, (classes, *grid).
        maps: voxel measures by name, each (*grid).
        score: the scan's uncertainty from 0 to 1, and `score_name` its definition.
    """

    probabilities: Tensor
    maps: dict[str, Tensor]
    score: float
    score_name: str


class SamplingInferer(Inferer):
    """Streams a method's samples into their mean and measures, tile by tile.

    Args:
        measures: voxel measures to give besides `entropy`.
        seed: every scan starts from it, so a scan's result does not depend on the scans before it.
        amp: use float16 in the network on a GPU. Sums are float32 everywhere.
    """

    def __init__(self, method: Method, tiling: Tiling, *, measures: Any = (), seed: int = 0, amp: Any = True) -> None:
        self.method = method
        self.tiling = tiling
        self.measures = [one_of("measures", name, MEASURES) for name in dict.fromkeys(["entropy", *as_names(measures)])]
        self.seed = seed
        self.amp = as_flag(amp)

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> list[Estimate]:
        """One estimate for each image of `inputs` (batch, channels, *grid)."""
        self.method.check(network)
        with eval_mode(network):
            return [self._estimate(image, network) for image in inputs.as_subclass(Tensor)]

    def _estimate(self, image: Tensor, network: nn.Module) -> Estimate:
        grid, samples = image.shape[1:], self.method.samples
        maps = {name: torch.empty(grid, device=image.device) for name in self.measures}
        mean = agreement = None
        bar = progress(title="This scan", unit="pass", total=self.tiling.count(image) * samples, leave=False, delay=5)
        with bar, seeded(self.seed, image.device), self.method.sampler(network) as sampler:
            for tile in self.tiling.tiles(image):
                accumulator, stream = Accumulator(self.measures), sampler(tile.batch)
                for index in range(samples):
                    with torch.autocast(image.device.type, enabled=self.amp and image.is_cuda):
                        logits = next(stream)
                    # Softmax over a few channels is slow while they are the innermost axis.
                    sample = tile.finish(index, logits.contiguous().float().softmax(1))
                    if mean is None or agreement is None:
                        mean = sample.new_empty((len(sample), *grid))
                        agreement = Agreement(samples, len(sample), image.device)
                    accumulator.add(sample)
                    agreement.add(index, sample)
                    bar.update()
                assert mean is not None and agreement is not None
                agreement.finish_tile()
                mean[(slice(None), *tile.box)] = accumulator.mean
                for name, values in maps.items():
                    values[tile.box] = MEASURES[name](accumulator)

        assert mean is not None and agreement is not None
        if not mean.sum().isfinite():
            raise UqsegError("The network's output is not finite. On a GPU, try --amp false; otherwise train again.")
        if samples == 1:
            return Estimate(mean, maps, 1 - expected_dice(mean), "1 - expected Dice")
        return Estimate(mean, maps, 1 - agreement.pairwise_dice(), "1 - mean pairwise Dice of the samples")
