"""Handlers that show how training goes."""

import math
from contextlib import ExitStack
from datetime import datetime
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from torch.utils.tensorboard import SummaryWriter

from .. import parallel
from ..console import log, progress
from ..errors import UqsegError
from ..files import as_path
from ..results.pictures import Views, draw


class Monitor:
    """Shows a progress bar, logs scalars and example images to TensorBoard, and stops on a loss that is not finite.

    It sets the trainer's `loss` metric to the epoch's mean, so put it before a scheduler that reads that.
    """

    def __init__(self, output_dir: Any, validator: Engine, views: Views) -> None:
        self.folder = as_path(output_dir) / "logs" / f"{datetime.now():%Y-%m-%d_%H%M%S}"
        self.validator = validator
        self.views = views
        self._opened = ExitStack()
        self._losses: list[float] = []
        self._shown: dict[str, str] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._after_epoch)
        engine.add_event_handler(Events.COMPLETED, self._finish)
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._fail)
        self.validator.add_event_handler(Events.ITERATION_COMPLETED, self._after_scan)
        self.validator.add_event_handler(Events.COMPLETED, self._after_validation)

    def _start(self, trainer: Any) -> None:
        title, folder, self._shown = "Training", self.folder, {}
        if getattr(trainer.state, "members", 1) > 1:
            number = trainer.state.member + 1
            title, folder = f"Member {number} of {trainer.state.members}", folder / f"member_{number}"
        self.board: Any = None if parallel.rank() else self._opened.enter_context(SummaryWriter(folder))
        steps = trainer.state.max_epochs * trainer.state.epoch_length
        self.bar = self._opened.enter_context(
            progress(title=title, unit="step", total=steps, initial=trainer.state.iteration, smoothing=0)
        )

    def _after_step(self, trainer: Any) -> None:
        loss = trainer.state.output["loss"].item()
        if not math.isfinite(loss):
            raise _diverged(f"The loss became {loss}", trainer)
        self._losses.append(loss)
        self.bar.update()

    def _after_epoch(self, trainer: Any) -> None:
        state = trainer.state
        # The last step's update comes after its loss, and nothing may validate or save what it has broken.
        if not torch.stack([values.isfinite().all() for values in trainer.network.state_dict().values()]).all():
            raise _diverged("The weights stopped being finite", trainer)
        state.metrics["loss"], self._losses = float(np.mean(parallel.gathered(self._losses))), []
        self._note("train/loss", state.metrics["loss"], state.epoch)
        self._note("train/learning_rate", trainer.optimizer.param_groups[0]["lr"], state.epoch)
        self._show(epoch=f"{state.epoch}/{state.max_epochs}", loss=f"{state.metrics['loss']:.3f}")

    def _after_scan(self, validator: Any) -> None:
        output = validator.state.output
        if "error" in output:
            raise UqsegError(output["error"])
        if self.board and "pred" in output and validator.state.iteration <= 2:
            picture = np.hstack([np.asarray(panel) for panel in draw(self.views(output)[0]).values()])
            tag = f"val/example_{validator.state.iteration}"
            self.board.add_image(tag, picture, validator.state.epoch, dataformats="HWC")

    def _after_validation(self, validator: Any) -> None:
        dice = validator.state.metrics["val_dice"]
        self._note("val/dice", dice, validator.state.epoch)
        self._show(val_dice=f"{dice:.3f}")

    def _note(self, tag: str, value: float, epoch: int) -> None:
        if self.board:
            self.board.add_scalar(tag, value, epoch)

    def _show(self, **figures: str) -> None:
        self._shown |= figures
        self.bar.set_postfix(self._shown, refresh=False)

    def _finish(self) -> None:
        self._opened.close()
        log.info(f"TensorBoard logs: {self.folder}")

    def _fail(self, trainer: Engine, error: BaseException) -> None:
        self._opened.close()
        raise error


def _diverged(what: str, trainer: Engine) -> UqsegError:
    kept = "The last good epoch's checkpoint is kept. " if trainer.state.epoch > 1 else ""
    return UqsegError(f"{what} in epoch {trainer.state.epoch}. {kept}Lower --learning_rate.")
