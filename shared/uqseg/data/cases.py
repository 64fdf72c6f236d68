"""A case: one scan, with its label and what is known about it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import Refuse, UqsegError, refuse_at_once
from ..files import as_path
from ..privacy import masked
from .formats import stem_of

SPLITS = ("train", "val", "calibration", "test")

# Names that the output folder keeps for itself, or that would lead out of it.
_RESERVED = {"", ".", "..", "index.html", "cases.csv", "metrics.csv", "metrics.json"}


@dataclass(frozen=True)
class Case:
    """
    Attributes:
        name: unique in its data set; the case's output folder.
        patient: "" where unknown, and the scan then counts as a patient of its own.
        group: the vendor or centre.
        split: one of `SPLITS`, or "" where none is given.
        class_names: the names of label values 1, 2, ..., where the data set's layout fixes them.
        files: those of a DICOM series or a stack of pictures, where `image` may be their folder.
        annotated_slices: from 0, where the label covers only some.
        ignore_label: the label value without meaning, where the data set's layout fixes it.
        spacing, axes, skull: as the options of those names, for this case.
        columns: the case list's other columns, which pass through to the results.
    """

    image: Path
    label: Path | None = None
    name: str = ""
    patient: str = ""
    group: str = ""
    split: str = ""
    class_names: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    brain_mask: Path | None = None
    annotated_slices: tuple[int, ...] | None = None
    ignore_label: int | None = None
    spacing: tuple[float, ...] | None = None
    axes: str = ""
    skull: str = ""
    columns: tuple[tuple[str, str], ...] = ()

    @property
    def person(self) -> str:
        return self.patient or self.name


def case_of(item: Mapping[str, Any]) -> Case:
    """A MONAI user may set a data set's `data` to bare paths."""
    return item.get("case") or Case(as_path(item["image"]), as_path(item["label"]) if "label" in item else None)


def as_items(cases: Iterable[Case]) -> list[dict[str, Any]]:
    """Cases as the dictionaries that MONAI's data sets hold."""
    return [{"image": case.image, "case": case} | ({"label": case.label} if case.label else {}) for case in cases]


def with_names(cases: Sequence[Case], refuse: Refuse = refuse_at_once) -> list[Case]:
    """Name each case by its file's stem or, where stems repeat, by as much of its path as tells it apart."""
    for (image, _), count in Counter((case.image, case.files) for case in cases).items():
        if count > 1:
            refuse(UqsegError(f"{image} is listed {count} times. List each scan once."))
    cases = list({(case.image, case.files): case for case in cases}.values())
    candidates = [_candidate_names(case) for case in cases]
    depths = [0] * len(cases)
    while True:
        names = [options[depth] for options, depth in zip(candidates, depths, strict=True)]
        # Windows and macOS would put names that differ only in case into one folder.
        uses = Counter(name.casefold() for name in names) + Counter(_RESERVED)
        clashes = [index for index, name in enumerate(names) if uses[name.casefold()] > 1]
        if not clashes:
            return [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
        movable = [index for index in clashes if depths[index] + 1 < len(candidates[index])]
        if not movable:
            raise UqsegError(f"{cases[clashes[0]].image} cannot be told apart from another scan by name. Rename it.")
        for index in movable:
            depths[index] += 1


def _candidate_names(case: Case) -> list[str]:
    image = Path(masked(case.image))
    if case.files and case.name.startswith("series_"):  # One of several in its folder
        image = image / case.name
    stem, folders = stem_of(image), image.parent.parts[1:]
    names = [masked(f"/{case.name}")[1:] or stem, *folders[-1:]]
    for count in range(1, len(folders) + 1):
        names.append("_".join([*folders[-count:], stem]))
    return [*names, "_".join([*folders[-1:], image.name])]
