"""Refuses a `uqseg` of another release. It is imported first, and uses nothing that an older one lacks."""

import json
from pathlib import Path

import uqseg
from uqseg.errors import UqsegError

_ROOT = Path(__file__).parents[1]
_NEEDED = json.loads((_ROOT / "configs" / "metadata.json").read_bytes())["uqseg_version"]

if uqseg.__version__.split(".")[:2] != _NEEDED.split(".")[:2]:
    raise UqsegError(
        f"The bundle in {_ROOT} needs uqseg {_NEEDED}, but uqseg {uqseg.__version__} is loaded from "
        f"{Path(uqseg.__file__).parent}. Install {_NEEDED}, or run an archive with python -m monai.bundle, which "
        "uses the copy in it."
    )
