"""Pictures: one B-scan, the pages of a TIFF, or a folder of slices."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...errors import UqsegError
from ..scan import Header, Origin, check_size, unplaced_grid
from .names import name_parts, suffix_of

_DESCRIPTION, _REDUCED = 270, 254  # TIFF's tags


def open_pictures(path: Path, files: Sequence[Path], is_label: bool) -> Header:
    _check_numbers(path, files)
    pages = {file: _pages(file) for file in files}
    sizes = {size: file for file, held in pages.items() for size in held.values()}
    if len(sizes) > 1:
        (one, first), (other, second) = list(sizes.items())[:2]
        raise UqsegError(
            f"{path} is not one volume: {first.name} has a picture of {one} pixels, and {second.name} one of {other}. "
            "Take out what is not a slice."
        )
    if len(files) > 1 and (deep := next((file for file in files if len(pages[file]) > 1), None)):
        raise UqsegError(f"{path} holds several volumes, {deep.name} for one. Name one file, or leave out --stack.")
    shape = (*next(iter(sizes)), sum(map(len, pages.values())))
    check_size(path, shape)

    def load() -> np.ndarray:
        slices = [values for file, held in pages.items() for values in _values(file, list(held), is_label)]
        if len({values.dtype.itemsize for values in slices}) > 1 and not is_label:
            raise UqsegError(f"{path} mixes pictures of different bit depths. Export them all in one.")
        return np.stack(slices).T

    return Header(replace(unplaced_grid(shape), flat=shape[2] == 1), load, Origin(framed=True))


def _check_numbers(path: Path, files: Sequence[Path]) -> None:
    """Where the names of a stack differ in one number, it must rise evenly."""
    if len({len(name_parts(file)) for file in files}) > 1:
        odd = min(files, key=lambda file: sum(len(name_parts(file)) == len(name_parts(other)) for other in files))
        raise UqsegError(f"{path} is not one volume: {odd.name} is not named like its other slices. Take it out.")
    varying: list[Any] = [part for part in zip(*map(name_parts, files), strict=True) if len(set(part)) > 1]
    numbers = [part for part in varying if isinstance(part[0], int)]
    if len(files) < 3 or not numbers:
        return
    # Another number may be a time or a position, so one that counts the slices is enough.
    steps = [np.diff(part) for part in numbers]
    if any(np.ptp(step) == 0 for step in steps):
        return
    step = steps[-1]
    before, after = list(pairwise(files))[int(step.argmin() if step.min() <= 0 else step.argmax())]
    cause = "holds several volumes or copies" if step.min() <= 0 else "has a missing slice"
    raise UqsegError(f"{path} {cause}: {after.name} follows {before.name}. Give one whole volume a folder.")


def _pages(file: Path) -> dict[int, tuple[int, int]]:
    """The size of each page that is no thumbnail."""
    try:
        picture: Any = Image.open(file)
    except Image.DecompressionBombError as error:
        raise UqsegError(f"{file} is past the limit of 178 million pixels a picture. Check or crop it.") from error
    except (OSError, SyntaxError) as error:
        raise UqsegError(f"Cannot read {file}: it is damaged or cut short. Copy or export it again.") from error
    with picture:
        if not suffix_of(file).startswith(".tif") or picture.format != "TIFF":
            return {0: picture.size}
        counts = dict(
            re.findall(r"^(images|channels|slices|frames)=(\d+)", str(picture.tag_v2.get(_DESCRIPTION)), re.M)
        )
        if int(counts.get("channels", 1)) > 1 or min(int(counts.get(axis, 1)) for axis in ("slices", "frames")) > 1:
            raise UqsegError(f"{file} holds several volumes, as channels or times. Save each in its own file.")
        pages = {}
        for index in range(picture.n_frames):
            picture.seek(index)
            if not picture.tag_v2.get(_REDUCED, 0) & 1:
                pages[index] = picture.size
        # Pillow ends quietly where the chain of pages breaks off, and then leaves the last link standing.
        if picture.tag_v2.next or len(pages) < int(counts.get("images", 0)):
            raise UqsegError(f"Cannot read {file}: it is cut short after page {len(pages)}. Copy it again.")
        return pages


def _values(file: Path, pages: Sequence[int], is_label: bool) -> list[np.ndarray]:
    try:
        with Image.open(file) as picture:
            return [_page(file, picture, page, is_label) for page in pages]
    except (OSError, ValueError) as error:
        raise UqsegError(f"Cannot read {file}: it is damaged or cut short. Copy or export it again.") from error


def _page(file: Path, picture: Image.Image, page: int, is_label: bool) -> np.ndarray:
    picture.seek(page)
    if len(picture.getbands()) == 1 and (is_label or picture.mode != "P"):
        return np.array(picture)
    if is_label and np.ptp(np.asarray(picture.convert("RGB")), axis=2).any():
        raise UqsegError(f"{file} is a coloured mask. Save it as a grey PNG with one value for each class.")
    return np.array(picture.convert("L"))
