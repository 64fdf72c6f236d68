"""Which configs a workflow reads, and which options they know."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import UqsegError
from .files import as_path
from .options import check_names

# The config id to run, MONAI's workflow type, and the configs.
WORKFLOWS = {
    "train": ("training", "train", ["train"]),
    "predict": ("inference", "infer", ["inference"]),
    "evaluate": ("evaluation", "infer", ["inference", "evaluate"]),
    "calibrate": ("calibration", "infer", ["inference", "calibrate"]),
    "check": ("checking", "train", ["train", "check"]),
    "convert": ("conversion", "train", ["train", "convert"]),
    "compare": ("comparison", "train", ["compare"]),
}
# MONAI Label writes the second beside the configs, for training on several GPUs.
_NO_PRESETS = {"metadata", "monailabel_train", *(name for *_, names in WORKFLOWS.values() for name in names)}


@dataclass(frozen=True)
class Request:
    """The overlays and options that a comparison was given, for the workflows that it runs."""

    overlays: Sequence[Path]
    options: Mapping[str, Any]


def configs_of(root: Path) -> dict[str, Path]:
    """By name. A staged bundle's are JSON."""
    return {path.stem: path for suffix in ("json", "yaml") for path in sorted(root.glob(f"configs/*.{suffix}"))}


def config_files(root: Path, command: str) -> list[Path]:
    configs, names = configs_of(root), WORKFLOWS[command][2]
    if missing := [name for name in names if name not in configs]:
        raise UqsegError(
            f"{root} has no configs/{missing[0]}.yaml, which uqseg {command} needs. Copy the bundle again."
        )
    return [configs[name] for name in names]


def is_overlay(path: Path) -> bool:
    return path.stem not in _NO_PRESETS


def presets_of(root: Path) -> dict[str, Path]:
    return {name: path for name, path in configs_of(root).items() if is_overlay(path)}


def is_literal(value: Any) -> bool:
    """Whether JSON can hold a value, and MONAI would take it as it stands."""
    if isinstance(value, dict):
        return "_target_" not in value and all(map(is_literal, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_literal, value))
    return not value.startswith(("$", "@", "%")) if isinstance(value, str) else isinstance(value, int | float | None)


def find_overlay(root: Path, name: str) -> Path:
    presets = presets_of(root)
    path = presets.get(name, as_path(name))
    if not path.is_file() or path.suffix not in (".yaml", ".yml", ".json"):
        raise UqsegError(f"--preset is {name!r}, but must be a YAML file or one of: {', '.join(presets)}.")
    return path


def used_part(config: Mapping[str, Any], first_file: Any) -> dict[str, Any]:
    """The presets serve every workflow, so some of their keys mean nothing in the one that `first_file` defines."""
    from monai.bundle import ConfigParser

    used: set[str] = set()
    reached = set(ConfigParser.load_config_file(first_file))
    while new := reached - used:
        used |= new
        reached = set(re.findall(r"[@%](\w+)", str([config.get(key) for key in new])))
    return {key: value for key, value in config.items() if key in used}


def known_options(files: Sequence[Any]) -> set[str]:
    from monai.bundle import ConfigParser

    return set(_ids(used_part(ConfigParser.load_config_files(files), files[0])))


def refuse_unknown(names: Iterable[str], files: Sequence[Any], also: Iterable[str] = ()) -> None:
    """Refuse an option that would change nothing, which MONAI accepts in silence."""
    known, first = known_options(files), as_path(files[0])
    if first.stem in WORKFLOWS["compare"][2]:
        for command in ("train", "evaluate"):
            known |= known_options([*config_files(first.parents[1], command), *files[1:]])
        known -= {"methods", "base_dir"}  # The comparison chooses these for each method.
        known -= {"init_dir", "calibrate", "calibrate_with", "calibrated", "folds"}  # It compares the methods alone.
    check_names(names, known | set(also))


def _ids(config: Any, prefix: str = "") -> Iterable[str]:
    if isinstance(config, dict | list):
        for key, value in config.items() if isinstance(config, dict) else enumerate(config):
            yield f"{prefix}{key}"
            yield from _ids(value, f"{prefix}{key}#")
