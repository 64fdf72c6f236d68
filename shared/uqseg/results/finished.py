"""Knowing the cases that an earlier run finished in the same way."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import UqsegError
from ..files import read_json, stamp, write_json

_NOTE = ".finished.json"


def _stamps(folder: Path, names: Any) -> dict[str, list[int]]:
    return {name: stamp(folder / name) for name in names}


def mark_finished(folder: Path, key: str, files: list[str], summary: Mapping[str, Any]) -> None:
    write_json(folder / _NOTE, {"key": key, "files": _stamps(folder, files), "summary": summary}, indent=None)


def unmark(folder: Path) -> None:
    (folder / _NOTE).unlink(missing_ok=True)


def finished_summary(folder: Path, key: str) -> dict[str, Any] | None:
    """The summary of a case that was finished under this key, and whose files are still those that were written."""
    try:
        note = read_json(folder / _NOTE)
        return note["summary"] if note["key"] == key and note["files"] == _stamps(folder, note["files"]) else None
    except (UqsegError, OSError, KeyError, TypeError):
        return None
