"""The first step of every workflow, and the checks of a command line against the configs."""

import re
import sys
from collections.abc import Iterable, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from fire.parser import DefaultParseValue

from . import console
from .bundles import activate
from .errors import UqsegError
from .files import as_path
from .options import check_names

_OPTION = re.compile(r"--?([A-Za-z_+][^=]*)(?:=(.*))?", re.DOTALL)


def start(bundle_root: Any) -> None:
    """Make the bundle's code importable and, under `python -m monai.bundle`, check what the user typed."""
    # Other programs that run bundles, such as MONAI Label, have arguments and consoles of their own.
    if getattr(sys.modules["__main__"].__spec__, "name", None) == "monai.bundle.__main__":
        console.take_over()
        _check_monai_command(typed_options(sys.argv[1:])[1])
    activate(as_path(bundle_root))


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


def refuse_unknown(names: Iterable[str], config_files: Sequence[Any], also: Iterable[str] = ()) -> None:
    """Refuse an option that would change nothing, which MONAI accepts in silence."""
    from monai.bundle import ConfigParser

    config = ConfigParser.load_config_files(config_files)
    # The presets serve training and inference alike, so some of their keys mean nothing in this workflow.
    used: set[str] = set()
    reached = set(ConfigParser.load_config_file(config_files[0]))
    while new := reached - used:
        used |= new
        reached = set(re.findall(r"[@%](\w+)", str([config.get(key) for key in new])))
    known = {*also, *_ids({key: value for key, value in config.items() if key in used})}
    check_names(names, known)


def _ids(config: Any, prefix: str = "") -> Iterable[str]:
    if isinstance(config, dict | list):
        for key, value in config.items() if isinstance(config, dict) else enumerate(config):
            yield f"{prefix}{key}"
            yield from _ids(value, f"{prefix}{key}#")


def _check_monai_command(options: dict[str, str]) -> None:
    from monai.bundle import run

    for name, text in options.items():
        expression = text.startswith(("$", "@", "%"))
        if is_path_option(name) and not expression and (str(DefaultParseValue(text)) != text or "#" in text):
            raise UqsegError(f"monai.bundle would alter the path {text!r} of --{name}. Use the uqseg command.")
    if "config_file" in options:
        files = DefaultParseValue(options["config_file"])
        if isinstance(files, str):
            files = [files] if Path(files).is_file() else files.split(",")
        refuse_unknown(options, files, also=signature(run).parameters.keys() - {"override"})
