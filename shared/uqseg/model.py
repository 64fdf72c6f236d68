"""A trained model's folder: `model.pt` with the weights, and `model.json` with all else that inference needs."""

import pickle
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from .data.classes import Classes
from .errors import UqsegError
from .files import as_path, read_json, replacing, sha256, write_json
from .network import Ensemble, Network

FORMAT_VERSION = 3
WEIGHTS, RECORD, SPLITS = "model.pt", "model.json", "splits.json"
CALIBRATION, FOLDS = "calibration.json", "folds"
MODEL_FILES = (WEIGHTS, RECORD, SPLITS, CALIBRATION)


@dataclass(frozen=True)
class Recipe:
    """What training decides, so that inference repeats no training option.

    Attributes:
        labels: the options with which labels were read, where any were set.
        scan_kinds: those among the training scans; none where that is unknown.
    """

    bundle: str
    method: str
    architecture: dict[str, Any]
    classes: Classes
    preprocessing: dict[str, Any]
    patch_size: list[int]
    members: int
    labels: dict[str, Any] = field(default_factory=dict, kw_only=True)
    scan_kinds: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class Model(Recipe):
    """A saved model. `simulated` says that at least one of its training scans was simulated."""

    simulated: bool
    provenance: dict[str, Any]
    weights_sha256: str
    folder: Path

    @property
    def splits_file(self) -> Path:
        return self.folder / SPLITS

    @property
    def trained_groups(self) -> list[str]:
        """The vendors or centres of the training scans."""
        return self.provenance.get("groups", [])

    def load_network(self, factory: Callable[..., Network]) -> Network:
        """Build the network with its trained weights, so that inference never holds an untrained one."""
        path = self.folder / WEIGHTS
        fix = f"Use the {WEIGHTS} and {RECORD} that one training run wrote."
        members = [factory(**self.architecture) for _ in range(self.members)]
        network = Ensemble(members) if self.members > 1 else members[0]
        weights = read_tensors(path, fix)
        try:
            network.load_state_dict(weights if isinstance(weights, Mapping) else {})
        except UqsegError as error:
            raise UqsegError(f"{path}: {error} {fix}") from error
        if sha256(path) != self.weights_sha256:
            raise UqsegError(f"{path} does not hold the weights that {RECORD} describes. {fix}")
        return network.eval()


def read_tensors(path: Path, fix: str) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, ValueError, pickle.UnpicklingError) as error:
        raise UqsegError(f"{path} is cut short or is not a file of weights. {fix}") from error


def open_model(model_dir: Any, bundle: str) -> Model:
    folder = as_path(model_dir)
    for name in (WEIGHTS, RECORD):
        if not (folder / name).is_file():
            raise UqsegError(
                f"No trained model: {folder / name} is missing. Train one with `uqseg train {bundle} DATA`, "
                "or set --model_dir to a trained model's folder."
            )
    record = read_json(folder / RECORD)
    try:
        if (version := record.pop("format_version")) > FORMAT_VERSION:
            raise UqsegError(
                f"{folder / RECORD} has format version {version}, but this uqseg reads up to {FORMAT_VERSION}. "
                "Upgrade uqseg."
            )
        if version == 1:
            record["members"] = 1
        if version <= 2:
            record |= {"labels": {}, "scan_kinds": []}
        record["classes"] = Classes(**record["classes"])
        model = Model(**{part.name: record[part.name] for part in fields(Model)[:-1]}, folder=folder)
    except (AttributeError, KeyError, TypeError) as error:
        raise UqsegError(f"{folder / RECORD} is not a model's record ({error!r}). Restore it, or retrain.") from error
    if model.bundle != bundle:
        raise UqsegError(f"{folder} holds a {model.bundle} model. Set --model_dir to a {bundle} model.")
    return model


def open_if_given(model_dir: Any, bundle: str) -> Model | None:
    return None if model_dir is None else open_model(model_dir, bundle)


def save_model(
    folder: Path,
    weights: Mapping[str, torch.Tensor],
    recipe: Recipe,
    *,
    simulated: bool,
    provenance: dict[str, Any],
    splits: Any = None,
) -> Path | None:
    """Write a model. Returns the folder under `previous/` that an earlier model moved to, if there was one."""
    with replacing(folder / WEIGHTS, durable=True) as draft:
        # Given a path, torch would store the draft's name, and equal weights would get different hashes.
        with draft.open("wb") as stream:
            torch.save({name: tensor.cpu().contiguous() for name, tensor in weights.items()}, stream)
        facts = {"simulated": simulated, "weights_sha256": sha256(draft)}
        previous = set_aside(folder)
    if splits is not None:
        write_json(folder / SPLITS, splits)
    write_json(folder / RECORD, {"format_version": FORMAT_VERSION, **facts, **asdict(recipe), "provenance": provenance})
    return previous


def set_aside(folder: Path) -> Path | None:
    """Move a folder's model, if it has one, to a new folder under `previous/`."""
    earlier = [folder / name for name in MODEL_FILES if (folder / name).exists()]
    if not earlier:
        return None
    (folder / "previous").mkdir(exist_ok=True)
    target = Path(mkdtemp(prefix=f"{datetime.now():%Y-%m-%d_%H%M%S}_", dir=folder / "previous"))
    target.chmod(folder.stat().st_mode)
    # All are copied before any goes, so that the model is whole in one of the two places at every moment.
    for path in earlier:
        with replacing(target / path.name, durable=True) as draft:
            shutil.copy2(path, draft)
    for path in reversed(earlier):
        path.unlink()
    if (folder / FOLDS).is_dir():
        (folder / FOLDS).rename(target / FOLDS)
    return target
