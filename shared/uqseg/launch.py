"""The first step of every workflow, and the checks of a command line against the configs."""

import os
import re
import sys
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from fire.parser import DefaultParseValue

from . import console, process
from .bundles import activate
from .configs import Request, is_overlay, refuse_unknown
from .errors import UqsegError
from .files import as_path

_OPTION = re.compile(r"--?([A-Za-z_+][^=]*)(?:=(.*))?", re.DOTALL)
_CONFIG_SYNTAX = re.compile(r"^[$@%]|#|[@%]::")  # MONAI also turns every # into ::


def start(bundle_root: Any) -> None:
    """Make the bundle's code importable and, under `python -m monai.bundle`, check what the user typed."""
    if (options := _monai_options()) is not None:
        console.take_over()
        process.tune()
    activate(as_path(bundle_root))
    if options is not None:
        _check_monai_command(options)


def refuse_torchrun(work: str) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:
        raise UqsegError(f"{work} runs in one process. Start it without torchrun.")


def typed_options(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Split a command line as Fire does: into plain words, and options with their values as typed."""
    plain: list[str] = []
    options: dict[str, str] = {}
    waiting = None
    for word in words:
        if match := _OPTION.fullmatch(word):
            name = match[1].replace("-", "_")
            options[name] = "True" if match[2] is None else match[2]
            waiting = name if match[2] is None else None
        elif waiting:
            options[waiting], waiting = word, None
        else:
            plain.append(word)
    return plain, options


def is_path_option(name: str) -> bool:
    return name.endswith(("_dir", "_root"))


def typed_request() -> Request:
    """The overlays and options of the running `python -m monai.bundle` command. A config cannot see its own."""
    options = _monai_options() or {}
    if "config_file" not in options or "args_file" in options:
        raise UqsegError(
            "A comparison must see its overlays and options. Start it with uqseg compare, with "
            "uqseg.workflows.run_workflow, or with python -m monai.bundle run and --config_file."
        )
    overlays = [as_path(file) for file in _config_files(options)[1:]]
    return Request(overlays, {name: DefaultParseValue(text) for name, text in options.items()})


def typed_overlays() -> list[Path]:
    """Those of the running `python -m monai.bundle` command, if that is what runs."""
    options = _monai_options() or {}
    return list(filter(is_overlay, map(as_path, _config_files(options)))) if "config_file" in options else []


def _monai_options() -> dict[str, str] | None:
    # Other programs that run bundles, such as MONAI Label, have arguments and consoles of their own.
    if getattr(sys.modules["__main__"].__spec__, "name", None) != "monai.bundle.__main__":
        return None
    return typed_options(sys.argv[1:])[1]


def _config_files(options: dict[str, str]) -> Sequence[Any]:
    files = DefaultParseValue(options["config_file"])
    if isinstance(files, str):
        return [files] if Path(files).is_file() else files.split(",")
    return files


def _check_monai_command(options: dict[str, str]) -> None:
    from monai.bundle import run

    for name, text in options.items():
        if is_path_option(name) and (str(DefaultParseValue(text)) != text or _CONFIG_SYNTAX.search(text)):
            raise UqsegError(f"monai.bundle would alter the path {text!r} of --{name}. Use the uqseg command.")
    if "config_file" in options:
        refuse_unknown(options, _config_files(options), also=signature(run).parameters.keys() - {"override"})
