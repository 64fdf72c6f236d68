"""The switch from the first training stage to the second."""

from copy import deepcopy
from typing import Any

import torch
from ignite.engine import Engine, Events

from uqseg.console import progress
from uqseg.sampling.inferer import SamplingInferer
from uqseg.training.patches import PatchLoader


def first_stage_two_epoch(epochs: int, submodels: int, stages: int = 2) -> int:
    """Two thirds of the epochs belong to stage 1. Returns 0 where there is no stage 2."""
    return max(2 * epochs // 3, 1) + 1 if min(stages, submodels, epochs) > 1 else 0


class StageTwo:
    """Gives each training scan its variance over the members, U, which then travels with the label into the loss.

    Args:
        inferer: must measure `variance`. For two classes that is the variance of the vessel probability.
        refresh: make U again after this many epochs; 0 keeps the stage-1 model's.
    """

    def __init__(self, loader: PatchLoader, inferer: SamplingInferer, first_epoch: int, refresh: int = 0) -> None:
        self.loader = loader
        self.inferer = inferer
        self.first_epoch = first_epoch
        self.refresh = refresh
        self._made_from: dict[str, torch.Tensor] = {}

    def attach(self, engine: Engine) -> None:
        self._trainer: Any = engine
        if self.first_epoch:
            engine.add_event_handler(Events.EPOCH_STARTED, self._before_epoch)

    def _before_epoch(self, trainer: Any) -> None:
        since = trainer.state.epoch - self.first_epoch
        if since == 0 or (since > 0 and self.refresh and since % self.refresh == 0):
            self._made_from = {name: values.clone().cpu() for name, values in trainer.network.state_dict().items()}
            self._make(trainer.network)

    def _make(self, network: torch.nn.Module) -> None:
        for source in progress(self.loader.sources, title="Variance for stage 2", unit="scan", leave=False):
            image = torch.from_numpy(source.image).to(self._trainer.state.device).float()
            (estimate,) = self.inferer(image[None, None], network)
            source.weight = estimate.maps["variance"].half().cpu().numpy()

    def state_dict(self) -> dict[str, torch.Tensor]:
        """The weights that gave U, which is far larger than they are."""
        return self._made_from

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self._made_from = state
        if state:
            earlier = deepcopy(self._trainer.network)
            earlier.load_state_dict(state)
            self._make(earlier)
