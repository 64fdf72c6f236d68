"""The model card and the data licence, from a model's own record."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..bundles import metadata_of
from ..files import write_text
from ..segmenter import Segmenter


def _plain(value: Any) -> str:
    """A user's words, such as the names of classes and centres, as text in Markdown."""
    return re.sub(r"([\\`*\[\]<>|&!~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(value).split()))


_TEXTS = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEXTS.filters["plain"] = _plain


def write_card(root: Path, segmenter: Segmenter) -> None:
    model = segmenter.model
    content = {
        "metadata": metadata_of(root),
        "model": model,
        "facts": model.provenance,
        "method": segmenter.method,
        "fit": segmenter.calibration.fit,
    }
    for name in ("README.md", "data_license.txt"):
        write_text(root / "docs" / name, _TEXTS.get_template(name).render(**content))
