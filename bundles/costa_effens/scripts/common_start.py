"""Training the sub-models as one network before they part."""

from typing import Any

from ignite.engine import Engine, Events

from .selector import LayerSelector


def common_epochs(share: float, epochs: int, submodels: int, stage_two_epoch: int) -> int:
    """A share of the epochs, but stage 1 always keeps one in which the sub-models differ."""
    stage_one = stage_two_epoch - 1 if stage_two_epoch else epochs
    return min(int(share * epochs), stage_one - 1) if submodels > 1 else 0


class CommonStart:
    """For the first `epochs` only sub-model 0 trains, and the others are copies of it.

    Sub-models that start apart each get a third of the updates, and learn that much more slowly than the baseline.
    """

    def __init__(self, selector: LayerSelector, epochs: int) -> None:
        self.selector = selector
        self.epochs = epochs

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._before_epoch)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._after_epoch)

    def _before_epoch(self, trainer: Any) -> None:
        self.selector.in_use = 1 if trainer.state.epoch <= self.epochs else self.selector.submodels

    def _after_epoch(self, trainer: Any) -> None:
        if trainer.state.epoch <= self.epochs:
            self.selector.copy_first_submodel()
