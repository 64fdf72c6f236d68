"""Keeping the best epoch, and saving it as the model."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import monai
import torch
from ignite.engine import Engine, Events
from monai.engines import Evaluator

from .. import __version__
from ..console import log
from ..data.splits import Splits
from ..files import as_path, replacing
from ..model import Recipe, save_model


class ModelSaver:
    """Saves the epoch with the best validation Dice when training ends, so a broken run harms no earlier model.

    Args:
        dataset: the training scans, which say whether they are simulated.
        settings: the options to note in the model's provenance.
        first_epoch: earlier epochs are not candidates.
    """

    def __init__(
        self,
        model_dir: Any,
        *,
        recipe: Recipe,
        validator: Evaluator,
        dataset: Iterable[Mapping[str, Any]],
        splits: Splits,
        settings: Mapping[str, Any],
        first_epoch: int = 1,
    ) -> None:
        self.folder = as_path(model_dir)
        self.recipe = recipe
        self.validator = validator
        self.simulated = any(item["simulated"] for item in dataset)
        self.splits = splits
        self.settings = settings
        self.first_epoch = first_epoch
        self.best_dice, self.best_epoch = -1.0, 0

    def attach(self, engine: Engine) -> None:
        self.validator.add_event_handler(Events.COMPLETED, self._consider)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._validate_last_epoch)
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _validate_last_epoch(self, trainer: Any) -> None:
        """The last epoch is a candidate even when it falls between validation intervals."""
        if self.validator.state.epoch != trainer.state.epoch == trainer.state.max_epochs:
            self.validator.run(trainer.state.epoch)

    def _consider(self, validator: Any) -> None:
        dice, epoch = validator.state.metrics["val_dice"], validator.state.epoch
        if epoch >= self.first_epoch and dice >= self.best_dice:
            self.best_dice, self.best_epoch = dice, epoch
            self.weights = {name: value.to("cpu", copy=True) for name, value in validator.network.state_dict().items()}
            with replacing(self.folder / "checkpoints" / "best.pt") as draft:
                torch.save(self.weights, draft)

    def _save(self, trainer: Any) -> None:
        provenance = {
            "date": date.today().isoformat(),
            "versions": {"uqseg": __version__, "monai": monai.__version__, "torch": str(torch.__version__)},
            "patients": self.splits.patients,
            "groups": sorted({case.group for case in self.splits.cases if case.split == "train"} - {""}),
            "epochs": trainer.state.max_epochs,
            "steps_per_epoch": trainer.state.epoch_length,
            "best_epoch": self.best_epoch,
            "val_dice": self.best_dice,
            "settings": dict(self.settings),
        }
        previous = save_model(
            self.folder,
            self.weights,
            self.recipe,
            simulated=self.simulated,
            provenance=provenance,
            splits=self.splits.record,
        )
        (self.folder / "checkpoints" / "best.pt").unlink()
        if previous:
            log.info(f"The earlier model moved to {previous}")
        data = " (simulated data)" if self.simulated else ""
        log.info(f"Kept epoch {self.best_epoch}, with a validation Dice of {self.best_dice:.3f}{data}.")
        log.info(f"Model: {self.folder}")
