"""Finding the cases in a data set folder, a case list, or one scan."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import counted, log
from ..errors import Refuse, UqsegError, refuse_at_once
from ..files import as_path
from ..options import as_flag, check
from .case_list import LIST_SUFFIXES, is_results_table, read_case_list
from .cases import Case, with_names
from .formats import SUFFIXES, suffix_of
from .formats.dicom_series import find_series, is_dicom
from .formats.names import PICTURES, files_beneath, natural_order
from .layouts import Layout, decathlon_cases, paired_cases


def find_cases(dataset_dir: Any, layout: Layout, stack: Any = False, refuse: Refuse = refuse_at_once) -> list[Case]:
    """The cases at a path. A folder that is in no known layout gives every scan beneath it.

    Args:
        stack: the pictures of a folder are the slices of one volume, and not a case each.
    """
    check(path={"dataset_dir": dataset_dir})
    path = Path(os.path.normpath(as_path(dataset_dir)))
    if not path.exists():
        raise UqsegError(f"{path} does not exist. Give a data set folder, a case list (.csv, .json) or one scan.")
    path = _listed(path)
    if path.is_file() and path.suffix.lower() in LIST_SUFFIXES:
        cases = [_identified(case) for case in read_case_list(path, refuse)]
    else:
        cases = _in_layout(path, layout, as_flag(stack))
    if not cases:
        raise UqsegError(
            f"No cases found in {path}. It must hold or list DICOM files, or scans that end in {', '.join(SUFFIXES)}."
        )
    return with_names(cases, refuse)


def find_if_given(dataset_dir: Any, layout: Layout, stack: Any = False) -> list[Case]:
    """MONAI's tools build a workflow's parts without any data."""
    return [] if dataset_dir is None else find_cases(dataset_dir, layout, stack)


def _listed(path: Path) -> Path:
    """A folder's case list, if it has one. Beside `imagesTr`, a `dataset.json` only describes the folders."""
    if path.name == "dataset.json" and path.with_name("imagesTr").is_dir():
        return path if b'"validation"' in path.read_bytes() else path.parent
    lists = [path / "cases.csv", path / "cases.json"]
    return next((file for file in lists if file.is_file() and not is_results_table(file)), path)


def _identified(case: Case) -> Case:
    """A listed DICOM scan has a patient even where the list gives none. Reading it will name what is wrong with it."""
    files = files_beneath(case.image) if case.image.is_dir() else [case.image]
    series = find_series([file for file in files if is_dicom(file)])
    if len(series) != 1:
        return case
    return replace(case, files=series[0].files, patient=case.patient or series[0].patient)


def _in_layout(path: Path, layout: Layout, stack: bool) -> list[Case]:
    scans = _scans(files_beneath(path) if path.is_dir() else [path], stack and path.is_dir())
    if path.is_file():
        scans = scans or {path: Case(path)}
    paths = sorted(scans)
    cases = layout(paths) or decathlon_cases(paths) or paired_cases(paths, {"images": "labels"}, below=path)
    cases = cases or [Case(scan) for scan in paths]
    used = {file for case in cases for file in (case.image, case.label, case.brain_mask)}
    if strays := [scan for scan in paths if used.isdisjoint((scan, *scan.parents[:1]))]:
        log.info(f"Passing over {counted(len(strays), 'image')} outside the data set's layout, such as {strays[0]}")
    return [
        replace(
            case, image=scan.image, files=scan.files, name=case.name or scan.name, patient=case.patient or scan.patient
        )
        for case, scan in ((case, scans[case.image]) for case in cases)
    ]


def _scans(files: Sequence[Path], stack: bool) -> dict[Path, Case]:
    """Each scan, under the path by which a layout knows it."""
    dicom = dict.fromkeys(filter(is_dicom, files))
    scans, stacks = {}, defaultdict(list)
    for file in files:
        if stack and suffix_of(file) in PICTURES:
            stacks[file.parent].append(file)
        elif suffix_of(file) and file not in dicom:
            scans[file] = Case(file)
    scans |= {folder: Case(folder, files=tuple(natural_order(held))) for folder, held in stacks.items()}

    found = find_series(list(dicom))
    sharing, numbers = Counter([*(series.path for series in found), *stacks]), Counter[Path]()
    for series in found:
        place, name = series.path, ""
        if sharing[place] > 1:
            place = place / f"series_{series.number}"
            numbers[place] += 1
            place = place if numbers[place] == 1 else place.with_name(f"{place.name}_{numbers[place]}")
            name = place.name
        scans[place] = Case(series.path, name=name, patient=series.patient, files=series.files)
    return scans


def image_files(folder: Path) -> list[Path]:
    return list(filter(suffix_of, files_beneath(folder)))
