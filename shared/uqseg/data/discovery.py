"""Finding the cases in a data set folder, a case list, or one scan."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..console import counted, log
from ..errors import UqsegError
from ..files import as_path
from .case_list import is_results_table, read_case_list
from .cases import Case, with_names
from .formats import SUFFIXES, stem_of, suffix_of

# Picks the cases of one data set's layout out of some image files, or none if they are not in that layout.
Layout = Callable[[Sequence[Path]], list[Case]]


def find_cases(dataset_dir: Any, layout: Layout) -> list[Case]:
    """The cases at a path. A folder that is not in `layout` gives every image beneath it."""
    path = Path(os.path.normpath(as_path(dataset_dir)))
    if not path.exists():
        raise UqsegError(f"{path} does not exist. Give a data set folder, a case list (.csv) or one scan.")
    if path.is_dir() and (path / "cases.csv").is_file() and not is_results_table(path / "cases.csv"):
        path = path / "cases.csv"

    if path.suffix.lower() == ".csv":
        cases = read_case_list(path)
    else:
        files = image_files(path) if path.is_dir() else [path]
        cases = layout(files) or paired_cases(files, {"images": "labels"}, below=path)
        cases = cases or [Case(file) for file in files]
        if strays := sorted(set(files) - {file for case in cases for file in (case.image, case.label)}):
            log.info(f"Passing over {counted(len(strays), 'image')} outside the data set's layout, such as {strays[0]}")
    if not cases:
        raise UqsegError(f"No cases found in {path}. It must hold or list scans that end in {', '.join(SUFFIXES)}.")
    return with_names(cases)


def image_files(folder: Path) -> list[Path]:
    """The images beneath a folder, in a fixed order, without hidden files and our own earlier outputs."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        if not {"segmentation.nii.gz", "uncertainty.nii.gz"} <= set(names):
            files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(suffix_of, files))


def paired_cases(files: Sequence[Path], label_folders: dict[str, str], below: Path | None = None) -> list[Case]:
    """The files under a folder named by a key, each with the file of the same stem under the value's folder."""
    cases = []
    labels_in: dict[Path, dict[str, Path]] = {}
    for file in files:
        top = next((parent for parent in file.parents if parent.name in label_folders), None)
        if top is None or (below is not None and not top.is_relative_to(below)):
            continue
        folder = top.with_name(label_folders[top.name]) / file.parent.relative_to(top)
        if folder not in labels_in:
            labels_in[folder] = {stem_of(label): label for label in sorted(folder.glob("*")) if suffix_of(label)}
        cases.append(Case(file, labels_in[folder].get(stem_of(file))))
    return cases
