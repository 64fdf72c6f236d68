"""Learning rate schedules."""

import math

from ignite.engine import Engine, Events
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau


def warm_cosine(optimizer: Optimizer, epochs: int, steps_per_epoch: int) -> LambdaLR:
    """Rises over the first 5% of the steps, then falls to zero along a cosine. Step it after every batch."""
    steps = epochs * steps_per_epoch
    warm_up = math.ceil(0.05 * steps)
    return LambdaLR(optimizer, lambda step: min((step + 1) / warm_up, (1 + math.cos(math.pi * step / steps)) / 2))


class ReduceOnPlateau:
    """A handler that lowers the rate after `patience` epochs without a lower training loss.

    Args:
        restart_epoch: the epoch at which the loss gains a term, so that its earlier values are no guide.
    """

    def __init__(self, optimizer: Optimizer, factor: float, patience: int, restart_epoch: int = 0) -> None:
        # torch lowers the rate once its patience is exceeded, not once it is reached.
        self.lr_scheduler = ReduceLROnPlateau(optimizer, factor=factor, patience=patience - 1, threshold=0)
        self.restart_epoch = restart_epoch

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._after_epoch)

    def _after_epoch(self, trainer: Engine) -> None:
        if trainer.state.epoch == self.restart_epoch:
            self.lr_scheduler.best = math.inf
        self.lr_scheduler.step(trainer.state.metrics["loss"])
