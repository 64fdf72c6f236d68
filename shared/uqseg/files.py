"""Files that are written whole or not at all."""

import csv
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import UqsegError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_path(value: Any) -> Path:
    """An option as a path. `monai.bundle run` hands over a folder called 2024 as a number."""
    return Path(str(value)).expanduser().absolute()


def check_writable(folder: Any, option: str) -> None:
    """Refuse, before the work is done and without creating it, a folder that could not take the results."""
    folder = as_path(folder)
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UqsegError(f"Cannot create {folder}: {existing} is not a writable folder. Choose another {option}.")


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a draft's path, and move the draft to `path` once the block has succeeded.

    Args:
        durable: the file is whole after a power cut too.
    """
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if durable:
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise UqsegError(f"Cannot write {path} ({error.strerror}). Free some space or use another folder.") from error
    finally:
        if draft.exists():
            draft.unlink()


def remove_drafts(folder: Path) -> None:
    """Those that a killed run left."""
    for path in folder.glob(".[0-9]*.*"):
        if re.match(r"\.\d+\.", path.name) and path.is_file():
            path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path, fix: str = "Restore it from a copy, or train again.") -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UqsegError(f"Cannot read {path} ({error}). {fix}") from error


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows that may lack columns. Text that a spreadsheet would run as a formula gets a leading quote."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writerow({column: _inert(column) for column in columns})
        writer.writerows({column: _inert(cell) for column, cell in row.items()} for row in rows)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def digest(content: Any) -> str:
    """A hash of settings, by which a later run knows that it would repeat some work."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=_settings_of).encode()).hexdigest()


def digest_of_parts(parts: Any) -> str:
    """A user's part whose settings cannot be told is never taken as unchanged."""
    try:
        return digest(parts)
    except (TypeError, ValueError, RecursionError):
        return uuid4().hex


def _settings_of(part: Any) -> Any:
    if code := getattr(part, "__code__", None):  # A config's lambdas all have one name.
        cells = [cell.cell_contents for cell in part.__closure__ or ()]
        return [part.__qualname__, code.co_code.hex(), str(code.co_consts), code.co_names, str(cells)]
    if isinstance(part, Enum):
        return str(part)
    if isinstance(part, partial):
        return [part.func, part.args, part.keywords]
    if hasattr(part, "tolist") and "..." in str(part):
        return part.tolist()
    if type(part).__name__ == "RandomState":  # Each of MONAI's Compose has one, which prints as its address.
        return None
    if not hasattr(part, "__dict__") or hasattr(part, "shape") or hasattr(part, "__qualname__"):
        return getattr(part, "__qualname__", str(part))
    # `_modules` is where a torch module keeps its parts.
    return [type(part).__name__, {k: v for k, v in vars(part).items() if k == "_modules" or not k.startswith("_")}]


def stamp(path: Path) -> list[int]:
    """A file's size and time, which show cheaply that it is unchanged."""
    return [(stat := path.stat()).st_size, stat.st_mtime_ns]


def sha256(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            state.update(block)
    return state.hexdigest()
