"""The saved splits, and choosing cases by them, so that evaluation never takes a training scan for a test scan."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import log
from ..errors import UqsegError
from ..files import read_json, sha256
from ..options import one_of
from .cases import SPLITS, Case, as_items
from .formats import data_file

Record = dict[str, list[dict[str, str]]]


def fingerprints(images: Iterable[Path]) -> list[str]:
    """Hashes of some images' files. Names would not do: RETOUCH and its simulation both have a TRAIN001."""

    def fingerprint(image: Path) -> str:
        try:
            return sha256(data_file(image))
        except (OSError, UqsegError):
            return ""  # Reading the scan will name the cause.

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(fingerprint, images))


def make_record(cases: Sequence[Case]) -> Record:
    record: Record = {split: [] for split in SPLITS}
    first_with: dict[str, Case] = {}
    for case, fingerprint in zip(cases, fingerprints(case.image for case in cases), strict=True):
        twin = first_with.setdefault(fingerprint, case)
        if fingerprint and twin.split != case.split:
            raise UqsegError(
                f"{case.image} ({case.split}) is a copy of {twin.image} ({twin.split}). "
                "Remove one, or give both the same patient."
            )
        record[case.split].append(
            {"case": case.name, "patient": case.patient, "group": case.group, "sha256": fingerprint}
        )
    return record


def select_items(cases: Sequence[Case], *, split: Any, splits_file: Path, labelled: bool) -> list[dict[str, Any]]:
    """The cases of one split, or of `all`.

    A scan that the model's training saw keeps the split that it had then, as do that patient's other scans. Other
    cases have the split that their data set gives or, if it marks none as `test`, count as `test`.
    """
    one_of("split", split, ("all", *SPLITS))
    source = cases[0].image
    if labelled and not (cases := [case for case in cases if case.label]):
        raise UqsegError(f"No labelled cases found with {source}. Evaluation needs labels; to go without, predict.")
    if split != "all" or labelled:
        if not splits_file.is_file():
            log.warning(f"{splits_file} is missing, so scans that the model was trained on cannot be left out.")
        cases = _with_splits(cases, read_json(splits_file) if splits_file.is_file() else {})
    chosen = [case for case in cases if split in ("all", case.split)]
    if not chosen:
        present = ", ".join(sorted({case.split for case in cases} - {""}))
        raise UqsegError(f"No cases found in the {split} split with {source}. Set --split to all, or to: {present}.")
    return as_items(chosen)


def with_recorded_splits(cases: Sequence[Case], splits_file: Path) -> list[Case]:
    """The cases in the splits that an earlier model had, for training that builds on that model."""
    record, present = read_json(splits_file), set(fingerprints(case.image for case in cases))
    for entry in record["train"] + record["val"]:
        if entry["sha256"] not in present:
            # The new model's record would lack this scan, which could then pass for a test scan.
            raise UqsegError(f"The data lack {entry['case']} of {splits_file}. Give the data that model trained on.")
    return _with_splits(cases, record)


def _with_splits(cases: Sequence[Case], record: Record) -> list[Case]:
    by_content = {entry["sha256"]: split for split, entries in record.items() for entry in entries if entry["sha256"]}
    by_patient = {entry["patient"]: split for split, entries in record.items() for entry in entries if entry["patient"]}
    recorded = [by_content.get(fingerprint, "") for fingerprint in fingerprints(case.image for case in cases)]
    if not any(recorded):
        if namesakes := sorted(by_patient.keys() & {case.patient for case in cases}):
            log.warning(
                f"No scan here is one that training saw, so patient IDs that it also had, such as {namesakes[0]}, "
                "are taken to mean other people."
            )
        by_patient = {}
    by_patient |= {case.patient: split for case, split in zip(cases, recorded, strict=True) if case.patient and split}
    unseen = "" if any(case.split == "test" for case in cases) else "test"
    return [
        replace(case, split=split or by_patient.get(case.patient) or case.split or unseen)
        for case, split in zip(cases, recorded, strict=True)
    ]
