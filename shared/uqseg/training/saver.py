"""Keeping each member's best epoch, and saving the members as the model."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

import monai
import torch
from ignite.engine import Engine, Events
from monai.engines import Evaluator

from .. import __version__, parallel
from ..console import log
from ..data.splits import Splits
from ..errors import UqsegError
from ..files import as_path, digest, replacing
from ..model import Model, Recipe, open_model, read_tensors, save_model
from ..network import Ensemble, members_of
from .recipe_record import RecipeRecord


class ModelSaver:
    """Keeps each member's best epoch on `val`. It saves once all members are done, so a broken run harms no model.

    Args:
        dataset: the training scans, which say whether they are simulated, and of what kinds.
        settings: the options to note in the model's provenance.
        first_epoch: earlier epochs are not candidates.
        init: the model that is fine-tuned, whose history the new one shares.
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
        init: Model | None = None,
        record: RecipeRecord | None = None,
    ) -> None:
        self.folder = as_path(model_dir)
        self.validator: Any = validator
        self.init = init
        self.simulated = any(item["simulated"] for item in dataset) or bool(init and init.simulated)
        kinds = {item.get("kind", "") for item in dataset} | set(init.scan_kinds if init else ())
        self.recipe = replace(recipe, scan_kinds=sorted(kinds - {""}))
        self._regrids = [item.get("regrid") for item in dataset]  # They show what --axes and --spacing did.
        self.splits = splits
        self.settings = {**settings, "init_sha256": init.weights_sha256} if init else settings
        self._record = record
        self.first_epoch = first_epoch
        self.identity: dict[str, str] = {}  # By name, a hash of each thing that makes this run what it is
        self._key = self._details = ""
        self._finished: dict[int, dict[str, Any]] = {}
        self._already_saved = False
        self._repeatable: dict[str, Any] | None = None

    def attach(self, engine: Engine) -> None:
        self._trainer: Any = engine
        self.validator.add_event_handler(Events.COMPLETED, self._consider)
        engine.add_event_handler(Events.STARTED, self._start_member)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._validate_last_epoch)
        engine.add_event_handler(Events.COMPLETED, self._finish_member)

    def take_finished(self, training: Mapping[str, Any], inferers: Any, *, even_alone: bool) -> set[int]:
        """Take up the members that an earlier run finished with the same data, settings and `training` parts.

        Args:
            even_alone: take up a finished network that is no ensemble's too.
        """
        recipe = asdict(self.recipe) | {"method": None, "members": None}
        del recipe["scan_kinds"], recipe["labels"]
        labels = [self.recipe.labels] if self.recipe.labels else []
        # Saved models and members hold this key, so what it covers is fixed. The details cover the rest.
        self._key = digest([recipe, self.splits.fingerprint, self.settings, training, *labels])
        data = digest([self.splits.details, self._regrids, self.recipe.scan_kinds])
        self._details = digest([data, inferers])
        self.identity = {
            **{name: digest(value) for name, value in (recipe | dict(self.settings)).items()},
            "labels": digest(labels),
            "the data or its splits": data,
            "validation or sampling": digest(inferers),
        }
        alike = {name: value for name, value in training.items() if name != "processes"}
        # A loss may hold the classes' frequencies, which differ between folds.
        alike |= {"loss": type(training["loss"]).__name__, **recipe, **self.settings}
        self._repeatable = self._record.of(alike) if self._record else None
        _ = self.splits.record  # It may refuse the data, and must do so before the work.
        if self.recipe.members > 1 or even_alone:
            self._finished, self._already_saved = parallel.from_first(self._find_finished)
        return set(self._finished)

    def _find_finished(self) -> tuple[dict[int, dict[str, Any]], bool]:
        finished, saved = {}, False
        try:
            model = open_model(self.folder, self.recipe.bundle)
            if model.provenance.get("training_key") == self._key and self._fits(model.provenance):
                networks = members_of(model.load_network(type(self._trainer.network)))
                for member, facts in enumerate(model.provenance["members"][: self.recipe.members]):
                    finished[member] = {"weights": networks[member].state_dict(), "facts": facts}
                saved = (model.members, model.method) == (self.recipe.members, self.recipe.method)
        except UqsegError:
            pass  # There is no earlier model, or a damaged one. Either way its members are trained again.
        for member in range(self.recipe.members):
            if self._checkpoint(member).is_file():
                content = read_tensors(self._checkpoint(member), "Delete it to train it again.")
                finished |= {member: content} if self._fits(content) else {}
        return finished, saved

    def _fits(self, saved: Mapping[str, Any]) -> bool:
        """Versions before 0.4 noted no details, and read neither brain masks nor partial labels."""
        if "training_details" in saved:
            return bool(saved["training_details"] == self._details)
        return not any(
            case.brain_mask or case.annotated_slices or case.axes or case.spacing for case in self.splits.cases
        )

    def _checkpoint(self, member: int) -> Path:
        return self.folder / "checkpoints" / f"member_{member + 1}_{self._key[:12]}.pt"

    def _start_member(self) -> None:
        self._started, self._validated_epoch = time.monotonic(), 0
        self._best: dict[str, Any] = {"best_epoch": 0, "val_dice": -1.0}
        self._weights: dict[str, torch.Tensor] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "weights": self._weights, "seconds": time.monotonic() - self._started}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._best, self._weights, self._started = state["best"], state["weights"], time.monotonic() - state["seconds"]

    def _validate_last_epoch(self, trainer: Any) -> None:
        """The last epoch is a candidate even when it falls between validation intervals."""
        if self._validated_epoch != trainer.state.epoch == trainer.state.max_epochs:
            self.validator.run(trainer.state.epoch)

    def _consider(self, validator: Any) -> None:
        dice, self._validated_epoch = validator.state.metrics["val_dice"], validator.state.epoch
        if self._validated_epoch >= self.first_epoch and dice >= self._best["val_dice"]:
            self._best = {"best_epoch": self._validated_epoch, "val_dice": dice}
            self._weights = {name: value.to("cpu", copy=True) for name, value in validator.network.state_dict().items()}
            _write(self.folder / "checkpoints" / "best.pt", self._weights)

    def _finish_member(self, trainer: Any) -> None:
        member, facts = getattr(trainer.state, "member", 0), self._best
        self._finished[member] = {"weights": self._weights, "facts": facts}
        facts["seconds"] = round(time.monotonic() - self._started, 1)
        if self.recipe.members > 1:
            _write(self._checkpoint(member), self._finished[member] | {"training_details": self._details})
        data = " (simulated data)" if self.simulated else ""
        log.info(f"Kept epoch {facts['best_epoch']}, with a validation Dice of {facts['val_dice']:.3f}{data}.")
        self.save_if_complete()

    def save_if_complete(self) -> None:
        if len(self._finished) == self.recipe.members:
            parallel.from_first(self._save)

    def _save(self) -> None:
        if not self._already_saved:
            members = [self._finished[member] for member in range(self.recipe.members)]
            previous = save_model(
                self.folder,
                Ensemble.joined([member["weights"] for member in members]),
                self.recipe,
                simulated=self.simulated,
                provenance=self._provenance([member["facts"] for member in members]),
                splits=self.splits.record,
            )
            if previous:
                log.info(f"The earlier model moved to {previous}")
        for path in [self.folder / "checkpoints" / "best.pt", *map(self._checkpoint, self._finished)]:
            path.unlink(missing_ok=True)
        log.info(f"Model: {self.folder}")

    def _provenance(self, members: list[dict[str, Any]]) -> dict[str, Any]:
        groups = {case.group for case in self.splits.cases if case.split == "train"}
        return {
            "date": date.today().isoformat(),
            "versions": {"uqseg": __version__, "monai": monai.__version__, "torch": str(torch.__version__)},
            "patients": self.splits.patients,
            "groups": sorted(groups.union(self.init.trained_groups if self.init else ()) - {""}),
            "class_voxels": getattr(self._trainer.data_loader, "class_voxels", None),
            "epochs": self._trainer.state.max_epochs,
            "steps_per_epoch": self._trainer.state.epoch_length,
            **{fact: members[0][fact] for fact in ("best_epoch", "val_dice")},
            "members": members,
            "settings": dict(self.settings),
            "recipe": self._repeatable,
            "processes": parallel.size(),
            "training_key": self._key,
            "training_details": self._details,
        }


def _write(path: Path, content: Any) -> None:
    if parallel.rank() == 0:
        with replacing(path, durable=True) as draft, draft.open("wb") as stream:
            torch.save(content, stream)
