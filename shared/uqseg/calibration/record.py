"""`calibration.json`: a model's fits, each with the conditions under which it holds. It names no case or patient."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import UqsegError
from ..files import read_json, write_json
from ..model import CALIBRATION
from .intervals import Intervals, Scores
from .novelty import Novelty
from .quality import Quality
from .scaling import Scaling

FORMAT_VERSION = 1
_FIX = "Delete it, and run uqseg calibrate again."


@dataclass(frozen=True)
class Fit:
    """While it is being fitted, it lacks the later parts.

    Attributes:
        variance_threshold: the one that gave the best Dice, where the bundle corrects by variance.
        patients: how many each step had.
        simulated: some of their scans were.
    """

    conditions: dict[str, Any]
    scaling: Scaling
    variance_threshold: float | None = None
    quality: Quality | None = None
    intervals: Intervals | None = None
    novelty: Novelty | None = None
    patients: dict[str, int] = field(default_factory=dict)
    simulated: bool = False


def read_fits(folder: Path) -> list[Fit]:
    """The newest first."""
    path = folder / CALIBRATION
    if not path.is_file():
        return []
    record = read_json(path, _FIX)
    try:
        if (version := record["format_version"]) > FORMAT_VERSION:
            raise UqsegError(
                f"{path} has format version {version}, but this uqseg reads up to {FORMAT_VERSION}. Upgrade uqseg."
            )
        return [_fit(entry) for entry in record["fits"]]
    except (KeyError, TypeError) as error:
        raise UqsegError(f"{path} is not a record of calibration ({error!r}). {_FIX}") from error


def _fit(entry: Mapping[str, Any]) -> Fit:
    scores = [Scores(**part) for part in entry["intervals"]["scores"]]
    parts = {
        "conditions": dict(entry["conditions"]),
        "scaling": Scaling(**entry["scaling"]),
        "quality": Quality(**entry["quality"]),
        "intervals": Intervals(**entry["intervals"] | {"scores": scores}),
        "novelty": entry["novelty"] and Novelty(**entry["novelty"]),
    }
    return Fit(**{**entry, **parts})


def write_fits(folder: Path, fits: Sequence[Fit]) -> None:
    write_json(folder / CALIBRATION, {"format_version": FORMAT_VERSION, "fits": list(map(asdict, fits))}, indent=None)
