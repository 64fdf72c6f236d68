"""Case lists: CSV files with one scan a row."""

import csv
import os
import re
from pathlib import Path

from ..errors import UqsegError
from .cases import SPLITS, Case

_SPLIT_WORDS = {"training": "train", "validation": "val", "testing": "test", "": ""} | {name: name for name in SPLITS}
_LOOK_ALIKES = {"patient": re.compile(r"(patient|subject)s?[ _-]?(id)?"), "split": re.compile(r"splits|(sub)?set")}
_GROUP_COLUMNS = ("vendor", "centre", "center", "group")


def is_results_table(path: Path) -> bool:
    """Whether a `cases.csv` is one that prediction wrote, and no list of a user's."""
    return path.read_bytes().startswith(b"case,status,")


def read_case_list(path: Path) -> list[Case]:
    """Read the columns `image`, `label`, `patient`, `split` and `vendor` or `centre`. Paths start at the list."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except (OSError, UnicodeDecodeError) as error:
        raise UqsegError(f"Cannot read {path} ({error}). Save it as CSV UTF-8.") from error
    lines = ["\n" if line.startswith("sep=") else line for line in lines]  # Excel's hint at the delimiter
    first = next((line for line in lines if line.strip()), "")
    reader = csv.reader(lines, delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    if "image" not in header:
        raise UqsegError(f"{path} has no column called image. Its first row must be like: image,label,patient,split")
    for column in ("image", "label", "patient", "split"):
        if header.count(column) > 1:
            raise UqsegError(f"{path} has two columns called {column}. Remove one.")
    # Passing over such a column would put one patient's scans into both train and test.
    for column, look_alike in _LOOK_ALIKES.items():
        if column not in header and (found := next(filter(look_alike.fullmatch, header), None)):
            raise UqsegError(f"{path} has a column {found!r} but none called {column}. Rename it to {column}.")

    cases = []
    for line, cells in rows[1:]:
        if any(cells[len(header) :]):
            raise UqsegError(f"{path}, line {line}, has more cells than the header. Quote text that holds commas.")
        cases.append(_case(dict(zip(header, cells, strict=False)), path, line))
    return cases


def _case(row: dict[str, str], path: Path, line: int) -> Case:
    def located(cell: str) -> Path:
        return Path(os.path.normpath(path.parent / Path(cell.replace("\\", "/")).expanduser()))

    if not row.get("image"):
        raise UqsegError(f"{path}, line {line}, names no image. Fill it in, or remove the row.")
    split = _SPLIT_WORDS.get(row.get("split", "").lower())
    if split is None:
        raise UqsegError(f"{path}, line {line}, has split {row['split']!r}. Use one of: {', '.join(SPLITS)}.")
    return Case(
        image=located(row["image"]),
        label=located(row["label"]) if row.get("label") else None,
        patient=row.get("patient", ""),
        group=next((row[column] for column in _GROUP_COLUMNS if row.get(column)), ""),
        split=split,
    )
