"""The saved splits, and choosing cases by them, so that evaluation never takes a training scan for a test scan."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import log
from ..errors import Refuse, UqsegError, refuse_at_once
from ..files import read_json
from ..options import one_of
from . import fingerprints
from .cases import SPLITS, Case, as_items

Record = dict[str, list[dict[str, str]]]
_SEEN = ("train", "val")


def file_hashes(cases: Sequence[Case]) -> list[str]:
    return fingerprints.of_each(lambda case: fingerprints.of_files(case.image, case.files), cases)


def check_copies(cases: Sequence[Case], hashes: Sequence[str], refuse: Refuse = refuse_at_once) -> None:
    first_with: dict[str, Case] = {}
    for case, fingerprint in zip(cases, hashes, strict=True):
        twin = first_with.setdefault(fingerprint, case)
        if fingerprint and twin.split != case.split:
            refuse(
                UqsegError(
                    f"{case.image} ({case.split}) is a copy of {twin.image} ({twin.split}). "
                    "Remove one, or give both the same patient."
                )
            )


def make_record(cases: Sequence[Case], **hashes: Sequence[str]) -> Record:
    record: Record = {split: [] for split in SPLITS}
    for index, case in enumerate(cases):
        facts = {"case": case.name, "patient": case.patient, "group": case.group}
        record[case.split].append(facts | {kind: column[index] for kind, column in hashes.items()})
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
    record: Record = {}
    if split != "all" or labelled:
        if not splits_file.is_file():
            log.warning(f"{splits_file} is missing, so scans that the model was trained on cannot be left out.")
        record = read_json(splits_file) if splits_file.is_file() else {}
        cases = _with_splits(cases, record)
    chosen = [case for case in cases if split in ("all", case.split)]
    if not chosen:
        present = ", ".join(sorted({case.split for case in cases} - {""}))
        raise UqsegError(f"No cases found in the {split} split with {source}. Set --split to all, or to: {present}.")
    # A copy in another format shows only once it is read.
    seen = {entry["voxels"]: entry["case"] for part in _SEEN for entry in record.get(part, []) if entry.get("voxels")}
    check = labelled and split not in ("all", *_SEEN)
    return [item | ({"trained_on": seen} if check else {}) for item in as_items(chosen)]


def with_recorded_splits(cases: Sequence[Case], splits_file: Path) -> list[Case]:
    """The cases in the splits that an earlier model had, for training that builds on that model."""
    record, present = read_json(splits_file), set(file_hashes(cases))
    for entry in record["train"] + record["val"]:
        if entry["sha256"] not in present:
            # The new model's record would lack this scan, which could then pass for a test scan.
            raise UqsegError(f"The data lack {entry['case']} of {splits_file}. Give the data that model trained on.")
    return _with_splits(cases, record)


def _with_splits(cases: Sequence[Case], record: Record) -> list[Case]:
    by_content = {entry["sha256"]: split for split, entries in record.items() for entry in entries if entry["sha256"]}
    by_patient = {entry["patient"]: split for split, entries in record.items() for entry in entries if entry["patient"]}
    recorded = [by_content.get(fingerprint, "") for fingerprint in file_hashes(cases)]
    if not any(recorded):
        # A hashed DICOM ID is a hospital's own, unlike the p01 that many lists have.
        hashed = {patient: split for patient, split in by_patient.items() if patient.startswith("dicom-")}
        if namesakes := sorted((by_patient.keys() - hashed.keys()) & {case.patient for case in cases}):
            log.warning(
                f"No scan here is one that training saw, so patient IDs that it also had, such as {namesakes[0]}, "
                "are taken to mean other people."
            )
        by_patient = hashed
    by_patient |= {case.patient: split for case, split in zip(cases, recorded, strict=True) if case.patient and split}
    unseen = "" if any(case.split == "test" for case in cases) else "test"
    return [
        replace(case, split=split or by_patient.get(case.patient) or case.split or unseen)
        for case, split in zip(cases, recorded, strict=True)
    ]
