"""Case lists: CSV or JSON files with one scan a row."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..console import log
from ..errors import Refuse, UqsegError, refuse_at_once
from .cases import SPLITS, Case

LIST_SUFFIXES = (".csv", ".tsv", ".json")
_SPLIT_WORDS = {"training": "train", "validation": "val", "testing": "test", "": ""} | {name: name for name in SPLITS}
_GROUP_COLUMNS = ("vendor", "centre", "center", "group")
_OWN_COLUMNS = ("image", "label", "patient", "split", "brain_mask", "annotated_slices", "spacing", "axes", "skull")
# Passing over such a column would put one patient's scans into both train and test, or learn unlabelled slices.
_LOOK_ALIKES = {
    "patient": re.compile(r"(patient|subject)s?_?(id)?"),
    "split": re.compile(r"splits|(sub)?set"),
    "annotated_slices": re.compile(r"(annotated|label?led)_?(slice|b_?scan)s?"),
    "brain_mask": re.compile(r"brain_?masks?"),
}
_PERSONAL = re.compile(r"((patient|subject)'?s?_?)?((first|last|full|family|given|sur|fore)_?)?name|.*birth.*|dob|born")
_MOST_SLICES = 100_000

Row = tuple[str, dict[str, str]]  # Where it stands, and its cells


def is_results_table(path: Path) -> bool:
    """Whether a `cases.csv` is one that prediction wrote, and no list of a user's."""
    return path.read_bytes().startswith(b"case,status,")


def read_case_list(path: Path, refuse: Refuse = refuse_at_once) -> list[Case]:
    """Paths start at the list's folder. `refuse` gets each bad row."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UqsegError(f"Cannot read {path}: it is not UTF-8 text. Save it as CSV UTF-8.") from error
    rows = list(_json_rows(path, text) if path.suffix.lower() == ".json" else _csv_rows(path, text, refuse))
    columns = list(dict.fromkeys(column for _, row in rows for column in row))
    for column, look_alike in _LOOK_ALIKES.items():
        if column not in columns and (found := next(filter(look_alike.fullmatch, columns), None)):
            raise UqsegError(f"{path} has a column {found!r} but none called {column}. Rename it to {column}.")
    if personal := list(filter(_PERSONAL.fullmatch, columns)):
        log.info(f"Leaving out of the results what may identify a patient: {', '.join(personal)}.")
    group = next((column for column in _GROUP_COLUMNS if column in columns), "")
    others = [column for column in columns if column not in (*_OWN_COLUMNS, group, *personal, "")]

    cases = []
    for place, row in rows:
        try:
            cases.append(_case(row, others, path.parent, f"{path}, {place},"))
        except UqsegError as error:
            refuse(error)
    return cases


def _column(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def _csv_rows(path: Path, text: str, refuse: Refuse) -> Iterator[Row]:
    lines = text.splitlines(keepends=True)
    # Above the header may stand a title, or Excel's hint at the delimiter.
    start = next(
        (i for i, line in enumerate(lines) if re.search(r'(^|[,;\t])\s*"?\s*image\s*"?\s*([,;\t]|$)', line, re.I)), None
    )
    if start is None:
        raise UqsegError(f"{path} has no column called image. Its first row must be like: image,label,patient,split")
    reader = csv.reader(
        lines[start:], delimiter=max(",;\t", key=lines[start].count), skipinitialspace=True, strict=True
    )
    try:
        header = [_column(title) for title in next(reader)]
        if twice := next((column for column in header if column and header.count(column) > 1), None):
            raise UqsegError(f"{path} has two columns called {twice}. Remove one.")
        for row in reader:
            cells, place = [cell.strip() for cell in row], f"line {start + reader.line_num}"
            if any(cells[len(header) :]):
                refuse(UqsegError(f"{path}, {place}, has more cells than the header. Quote text that holds commas."))
            elif any(cells) and list(map(_column, cells)) != header:
                yield place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise UqsegError(f"{path}, line {start + reader.line_num}, has a stray quote ({error}). Correct it.") from error


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """A list of cases, or as in MONAI and the Decathlon, such lists under the names of splits."""
    try:
        content = json.loads(text)
    except ValueError as error:
        raise UqsegError(f"Cannot read {path} ({error}). Correct its JSON.") from error
    named = content if isinstance(content, dict) else {"cases": content}
    lists = {_column(key): entries for key, entries in named.items() if isinstance(entries, list)}
    lists = {key: entries for key, entries in lists.items() if key in (*_SPLIT_WORDS, "cases", "data")}
    if not lists:
        raise UqsegError(f'{path} lists no cases. It must be like: [{{"image": "a.nii.gz", "label": "b.nii.gz"}}]')
    splits = {key: _SPLIT_WORDS.get(key, "") for key in lists}
    for key, entries in lists.items():
        # Without a validation list, the training list is all that there is to deal out.
        split = "" if splits[key] == "train" and "val" not in splits.values() else splits[key]
        for number, entry in enumerate(entries, 1):
            cells = entry if isinstance(entry, dict) else {"image": entry}
            yield f"entry {number} of {key}", {"split": split} | {_column(k): _cell(v) for k, v in cells.items()}


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    return "" if value is None else str(value).strip()


def _case(row: Mapping[str, str], others: list[str], folder: Path, where: str) -> Case:
    def located(cell: str) -> Path:
        return Path(os.path.normpath(folder / os.path.expanduser(cell.replace("\\", "/"))))  # noqa: PTH111

    def parsed(column: str, parse: Callable[[str], Any], wanted: str = "a path") -> Any:
        try:
            return parse(row[column]) if row.get(column) else None
        except (KeyError, ValueError) as error:
            raise UqsegError(f"{where} has {column} {row[column]!r}. Use {wanted}.") from error

    if not row.get("image"):
        raise UqsegError(f"{where} names no image. Fill it in, or remove the row.")
    return Case(
        image=located(row["image"]),
        label=parsed("label", located),
        patient=row.get("patient", ""),
        group=next((row[column] for column in _GROUP_COLUMNS if row.get(column)), ""),
        split=parsed("split", lambda cell: _SPLIT_WORDS[cell.lower()], f"one of: {', '.join(SPLITS)}") or "",
        brain_mask=parsed("brain_mask", located),
        annotated_slices=parsed("annotated_slices", _indices, "indices from 0 and ranges, such as 0 4 10-12"),
        spacing=parsed("spacing", _sizes, "two or three sizes in mm, such as 0.0117 0.0039 0.12"),
        axes=row.get("axes", ""),
        skull=row.get("skull", "").lower(),
        columns=tuple((column, row.get(column, "")) for column in others),
    )


def _indices(cell: str) -> tuple[int, ...] | None:
    if cell.lower() == "all":
        return None
    indices: set[int] = set()
    for word in re.split(r"[\s,;|]+", re.sub(r"\s*-\s*", "-", cell.strip("[]() "))):
        # pandas writes whole numbers with .0 where a column has gaps.
        span = re.fullmatch(r"(\d+)(?:\.0|-(\d+))?", word)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < _MOST_SLICES:
            raise ValueError(word)
        indices.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return tuple(sorted(indices))


def _sizes(cell: str) -> tuple[float, ...]:
    text = cell.strip("[]() ")
    sizes = tuple(map(float, re.split(r"[\s,;x]+", text if "." in text else re.sub(r"(?<=\d),(?=\d)", ".", text))))
    if len(sizes) not in (2, 3) or not all(0 < size < float("inf") for size in sizes):
        raise ValueError(cell)
    return sizes
