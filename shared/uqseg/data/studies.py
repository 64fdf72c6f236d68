"""MONAI Label's flat folder of scans, and the case list beside them that says what a NIfTI file cannot."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .case_list import read_case_list
from .cases import Case, case_of
from .formats import stem_of

STUDIES_LIST = "studies.json"


def study_cases(items: Iterable[Mapping[str, Any]]) -> list[Case]:
    """The cases of bare paths, each with its entry in the list of its folder."""
    cases = [case_of(item) for item in items]
    lists = {case.image.with_name(STUDIES_LIST) for case in cases}
    listed: dict[Path, Case] = {case.image: case for path in lists if path.is_file() for case in read_case_list(path)}
    return [replace(listed.get(case.image, case), label=case.label, name=stem_of(case.image)) for case in cases]
