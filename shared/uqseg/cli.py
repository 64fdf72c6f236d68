"""The `uqseg` command: a thin front on the bundles' configs."""

import sys
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

from fire.parser import DefaultParseValue

from . import __version__, console, process
from .bundles import activate, find_bundle
from .configs import WORKFLOWS
from .errors import UqsegError, nearest
from .files import as_path
from .launch import is_path_option, typed_options
from .options import check_names
from .workflows import run_workflow

USAGE = """\
usage: uqseg check     BUNDLE DATA [--KEY VALUE ...]
       uqseg train     BUNDLE DATA [--model_dir MODEL] [--preset small|paper] [--resume] [--KEY VALUE ...]
       uqseg calibrate BUNDLE DATA [--model_dir MODEL] [--folds N] [--KEY VALUE ...]
       uqseg predict   BUNDLE DATA [--model_dir MODEL] [--output_dir OUT] [--KEY VALUE ...]
       uqseg evaluate  BUNDLE DATA [--model_dir MODEL] [--output_dir OUT] [--KEY VALUE ...]
       uqseg compare   BUNDLE DATA [--output_dir STUDY] [--preset small|paper] [--method A,B] [--KEY VALUE ...]
       uqseg convert   BUNDLE DATA [--output_dir STUDIES] [--KEY VALUE ...]
       uqseg label     BUNDLE STUDIES [--model_dir MODEL] [--output_dir APP] [--port 8000] [--KEY VALUE ...]
       uqseg zoo       BUNDLE [--model_dir MODEL] [--output_dir dist] [--url URL] [--KEY VALUE ...]
       uqseg where     BUNDLE
       uqseg simulate  BUNDLE FOLDER [--scans N] [--seed N] [--shape X,Y,Z]
       uqseg demo      [--output_dir runs/demo]

BUNDLE   retouch_uq (fluid in OCT), costa_effens (vessels in TOF-MRA), or a bundle's folder
DATA     a data set folder, a case list (.csv or .json), or one scan
MODEL    runs/BUNDLE/model unless given
OUT      runs/BUNDLE/out unless given
STUDY    runs/BUNDLE/study unless given
STUDIES  a folder of scans for MONAI Label; runs/BUNDLE/studies unless given
APP      runs/BUNDLE/label unless given
KEY      any key of the bundle's configs, such as method, samples, epochs, seed, device, amp or split"""

_ARGUMENTS = dict.fromkeys([*WORKFLOWS, "simulate", "label"], 2) | {"zoo": 1, "where": 1, "demo": 0}


def _call(function: Any, *arguments: Any, options: dict[str, Any]) -> None:
    check_names(options, list(signature(function).parameters)[len(arguments) :])
    function(*arguments, **options)


def run_command(words: Sequence[str], before_work: Callable[[], None] = lambda: None) -> None:
    plain, typed = typed_options(words)
    if "version" in typed:
        print(f"uqseg {__version__}")
        return
    if not plain or typed.keys() & {"h", "help"}:
        print(USAGE)
        return
    for name, text in typed.items():
        if is_path_option(name) and text in ("", "True"):
            raise UqsegError(f"--{name} needs a path after it.")
    options = {name: text if is_path_option(name) else DefaultParseValue(text) for name, text in typed.items()}

    command, *arguments = plain
    if command not in _ARGUMENTS:
        raise UqsegError(f"Unknown command {command!r}. Did you mean {nearest(command, _ARGUMENTS)}?")
    if len(arguments) != _ARGUMENTS[command]:
        wanted = ("options only", "a bundle", "a bundle and one path")[_ARGUMENTS[command]]
        raise UqsegError(f"uqseg {command} takes {wanted}, but got {arguments}. See uqseg --help.")
    if command == "where":
        print(find_bundle(arguments[0]))
        return

    before_work()
    # These modules load torch, which --help can do without.
    if command == "demo":
        from .demo import run_demo

        _call(run_demo, options=options)
    elif command == "label":
        from .label.launch import run_label

        run_label(*arguments, **options)
    elif command == "zoo":
        from .publishing.archive import run_zoo

        run_zoo(*arguments, **options)
    elif command == "simulate":
        _call(activate(find_bundle(arguments[0])).simulate, as_path(arguments[1]), options=options)
    else:
        run_workflow(command, *arguments, **options)


def main() -> None:
    console.take_over()
    run_command(sys.argv[1:], process.tune)
