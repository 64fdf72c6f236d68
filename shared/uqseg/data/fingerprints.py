"""Hashes by which scans are known again. Names would not do: RETOUCH and its simulation both have a TRAIN001."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import UqsegError
from ..files import digest, sha256
from .cases import Case
from .formats import files_of, read_scan

Item = TypeVar("Item")


def _hashes(path: Path | None, files: Sequence[Path] = ()) -> list[str]:
    try:
        return [sha256(file) for file in files_of(path, files)] if path else []
    except (OSError, UqsegError):
        return [""]  # Reading the scan will name the cause.


def of_files(path: Path, files: Sequence[Path] = ()) -> str:
    """Of the files that hold a scan's voxels, whatever they are called."""
    hashes = _hashes(path, files)
    return digest(sorted(hashes)) if path.is_dir() and all(hashes) else hashes[-1]


def of_case(case: Case, *, labelled: bool = True) -> str:
    """Changes with any byte that is read for a case, and with anything that is said about it but its paths."""
    contents = [_hashes(case.image, case.files), _hashes(case.label if labelled else None), _hashes(case.brain_mask)]
    return digest([contents, asdict(case) | dict.fromkeys(("image", "files", "label", "brain_mask"))])


def of_voxels(voxels: np.ndarray) -> str:
    """Stays the same in another format, number type or axis order."""
    plane = voxels.sum(2, dtype=np.float64)
    sums = plane.sum(1), plane.sum(0), voxels.sum((0, 1), dtype=np.float64)
    rounded = [line.astype(np.float32).tolist() for line in sums]
    return digest(sorted(min(line, line[::-1]) for line in rounded))


def of_scan(case: Case) -> str:
    """`of_voxels`, or "" for a scan that cannot be read."""
    try:
        return of_voxels(read_scan(case.image, case.files).voxels)
    except UqsegError:
        return ""


def of_each(fingerprint: Callable[[Item], str], items: Iterable[Item]) -> list[str]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(fingerprint, items))
