"""Training the models that a study lacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..console import log
from ..errors import UqsegError
from ..files import digest, read_json, write_json
from ..model import Model, open_model
from ..training.checkpoints import discard_checkpoints
from .plan import Entry, Workflows

_NOTE = "study.json"  # Beside a model: the settings and data that it was trained with, as a hash.
_STARTED = "started.json"  # That hash, while training is unfinished.


class StudyModels:
    def __init__(self, workflows: Workflows, folder: Path, bundle: str, entries: Sequence[Entry]) -> None:
        self.workflows = workflows
        self.folder = folder
        self.bundle = bundle
        self.entries = [part for entry in entries for part in (entry.base, entry) if part]
        self._settings = {
            entry.model: workflows.settings_key(
                "train", self._open(entry, members=1), without=["members", "amp", "resume"]
            )
            for entry in self.entries
        }

    def _open(self, entry: Entry, **options: Any) -> Any:
        return self.workflows.open("train", model_dir=self.folder / entry.model, **{**entry.training, **options})

    def check(self) -> Any:
        """Refuse bad options before anything is trained, and return the splits."""
        for entry in self.entries:
            parser = self._open(entry, method=entry.method, members=entry.members).parser
            # All steps of training but the last two are checks.
            for step in range(len(parser["training"]) - 2):
                parser.get_parsed_content(f"training#{step}")
        self.splits = parser.get_parsed_content("splits")
        return self.splits

    def ensure(self, entry: Entry) -> Model:
        """The entry's model. It is trained unless one with these settings and data is already there."""
        alike = [other for other in self.entries if self._identity(other) == self._identity(entry)]
        entry, members = alike[0], max(other.members for other in alike)
        base = self.ensure(entry.base) if entry.base else None
        key = digest([self._settings[entry.model], self.splits.details, base and base.weights_sha256])
        folder = self.folder / entry.model
        try:
            model = open_model(folder, self.bundle)
            if model.members >= members and read_json(folder / _NOTE) == _note(key, model):
                return model
        except UqsegError:
            pass  # It has not been trained yet.
        log.info(f"\nTraining {entry.model}")
        # Only a run that these very settings began may go on.
        resume = (folder / _STARTED).is_file() and read_json(folder / _STARTED) == key
        if not resume:
            discard_checkpoints(folder)
            write_json(folder / _STARTED, key)
        self._open(entry, members=members, resume=resume, **({"base_dir": base.folder} if base else {})).run()
        (folder / _STARTED).unlink()
        model = open_model(folder, self.bundle)
        write_json(folder / _NOTE, _note(key, model))
        return model

    def _identity(self, entry: Entry) -> tuple[str, str]:
        return self._settings[entry.model], entry.base.model if entry.base else ""


def _note(key: str, model: Model) -> dict[str, str]:
    return {"settings_and_data": key, "weights_sha256": model.weights_sha256}
