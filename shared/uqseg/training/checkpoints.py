"""A checkpoint after every epoch, from which a broken run goes on as if it had not been."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events

from .. import parallel
from ..console import log
from ..errors import UqsegError
from ..files import digest, read_json, remove_drafts, replacing
from ..model import RECORD, read_tensors

CHECKPOINT_VERSION = 1
_FIX = "Delete it, or leave out --resume, to start again."


def _saved_runs(model_dir: Path) -> list[Path]:
    return sorted((model_dir / "checkpoints").glob("resume_*.pt"), key=lambda path: path.stat().st_mtime)


def discard_checkpoints(model_dir: Path) -> None:
    for path in _saved_runs(model_dir):
        path.unlink()


def earlier_settings(model_dir: Path) -> dict[str, Any] | None:
    """Those of the latest broken run in a folder, or else of its model."""
    if runs := _saved_runs(model_dir):
        return _read(runs[-1]).get("settings", {})
    try:
        return read_json(model_dir / RECORD)["provenance"]["settings"]
    except (UqsegError, KeyError, TypeError):
        return None


def _read(path: Path) -> dict[str, Any]:
    saved = read_tensors(path, _FIX)
    if not isinstance(saved, dict) or not isinstance(saved.get("format_version"), int):
        raise UqsegError(f"{path} is not a checkpoint. {_FIX}")
    if saved["format_version"] > CHECKPOINT_VERSION:
        raise UqsegError(
            f"{path} has format version {saved['format_version']}, but this uqseg reads up to {CHECKPOINT_VERSION}. "
            "Upgrade uqseg."
        )
    return saved


class Checkpoints:
    """
    Args:
        identity: by name, a hash of each thing that a run must share with the one that it continues.
        parts: whatever has a `state_dict` and a `load_state_dict`, besides the trainer's scaler.
        settings: those that are names are noted, for `earlier_settings`.
    """

    def __init__(
        self,
        model_dir: Path,
        trainer: Any,
        identity: Mapping[str, str],
        parts: Sequence[Any],
        settings: Mapping[str, Any],
    ) -> None:
        self.settings = {name: value for name, value in settings.items() if isinstance(value, str)}
        self.model_dir = model_dir
        self.path = model_dir / "checkpoints" / f"resume_{digest(identity)[:12]}.pt"
        self.trainer = trainer
        self.identity = dict(identity)
        self.parts = parts
        self._saved: dict[str, Any] | None = None
        self._furthest = (0, 0)  # The member and the epoch in the file
        # These come after the other handlers, which reset themselves at the start and validate after an epoch.
        trainer.add_event_handler(Events.STARTED, self._restore)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def open(self, finished: Collection[int], *, resume: bool) -> None:
        self._saved = parallel.from_first(lambda: self._find(finished, resume))

    def _find(self, finished: Collection[int], resume: bool) -> dict[str, Any] | None:
        remove_drafts(self.path.parent)
        if self.path.is_file():
            try:
                saved = _read(self.path)
            except UqsegError:
                if resume:
                    raise
                return None
            self._furthest = saved["member"], saved["epoch"]
            if not resume and saved["member"] not in finished:
                log.info(f"Starting again. With --resume, a broken run would go on after epoch {saved['epoch']}.")
            return saved if resume else None
        if resume and not finished and (others := _saved_runs(self.model_dir)):
            theirs = _read(others[-1])["identity"]
            changed = ", ".join(name for name, value in self.identity.items() if theirs.get(name) != value)
            raise UqsegError(
                f"Cannot resume from {others[-1]}: that run differs in {changed}. "
                "Repeat its command, or leave out --resume to start again."
            )
        return None

    def epochs_done(self, member: int) -> int:
        return self._saved["epoch"] if self._saved and self._saved["member"] == member else 0

    def _restore(self) -> None:
        if not self._saved or not self.epochs_done(self.trainer.state.member):
            return
        saved, self._saved = self._saved, None
        log.info(f"Resuming after epoch {saved['epoch']}.")
        for part, state in zip(self.parts, saved["parts"], strict=True):
            part.load_state_dict(state)
        if self.trainer.scaler and saved["scaler"]:
            self.trainer.scaler.load_state_dict(saved["scaler"])
        own, device = saved["random"][parallel.rank()], self.trainer.state.device
        torch.set_rng_state(own["cpu"])
        if device.type == "cuda" and "cuda" in own:
            torch.cuda.set_rng_state(own["cuda"], device)

    def _save(self) -> None:
        state, scaler = self.trainer.state, self.trainer.scaler
        if state.epoch == state.max_epochs:  # The member itself is saved next.
            return
        own = {"cpu": torch.get_rng_state()}
        random = parallel.gathered(
            own | ({"cuda": torch.cuda.get_rng_state(state.device)} if state.device.type == "cuda" else {})
        )
        # A run that started again leaves the broken one's checkpoint until it has come as far.
        if parallel.rank() or (state.member, state.epoch) < self._furthest:
            return
        content = {
            "format_version": CHECKPOINT_VERSION,
            "identity": self.identity,
            "settings": self.settings,
            "member": state.member,
            "epoch": state.epoch,
            "parts": [part.state_dict() for part in self.parts],
            "scaler": scaler.state_dict() if scaler else None,
            "random": random,
        }
        with replacing(self.path, durable=True) as draft, draft.open("wb") as stream:
            torch.save(content, stream)

    def remove(self) -> None:
        if parallel.rank() == 0:
            self.path.unlink(missing_ok=True)
