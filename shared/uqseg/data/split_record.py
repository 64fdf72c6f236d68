"""The saved splits, and choosing cases by them, so that evaluation never takes a training scan for a test scan."""

from collections.abc import Callable, Sequence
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
SEEN = ("train", "val")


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
    if not cases:
        return []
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
    seen, check = voxels_seen(record, SEEN), labelled and split not in ("all", *SEEN)
    return [item | ({"trained_on": seen} if check else {}) for item in as_items(chosen)]


def voxels_seen(record: Record, splits: Sequence[str]) -> dict[str, str]:
    """The cases' names by the hashes of their voxels."""
    return {entry["voxels"]: entry["case"] for part in splits for entry in record.get(part, []) if entry.get("voxels")}


def with_recorded_splits(cases: Sequence[Case], splits_file: Path) -> list[Case]:
    """The cases in the splits that an earlier model had, for training that builds on that model."""
    record, present = read_json(splits_file), set(file_hashes(cases))
    for entry in record["train"] + record["val"]:
        if entry["sha256"] not in present and "from" not in entry:
            raise UqsegError(f"The data lack {entry['case']} of {splits_file}. Give the data that model trained on.")
    return _with_splits(cases, record)


def with_inherited(record: Record, earlier: Record, people: set[str]) -> Record:
    """Add what a model's forerunner saw, which could otherwise pass for test scans. `people` are those in both."""
    listed = {entry["sha256"] for entries in record.values() for entry in entries}
    joined = dict(record)
    for split in SEEN:
        own = [e | {"from": "base"} if (e["patient"] or e["case"]) in people else e for e in record[split]]
        absent = [entry for entry in earlier[split] if entry["sha256"] not in listed]
        # Another list's p01 is someone else.
        joined[split] = own + [e | {"from": "base", "patient": e["patient"] * _is_unique(e["patient"])} for e in absent]
    return joined


def _is_unique(patient: str) -> bool:
    """A hashed DICOM ID is a hospital's own, unlike the p01 that many lists have."""
    return patient.startswith("dicom-")


def recorded_splits(
    cases: Sequence[Case], record: Record, on_namesake: Callable[[Case, str], None] | None = None
) -> list[str]:
    """The split that each scan had, or that its patient had; "" where the record knows neither.

    Args:
        on_namesake: gets each case whose patient ID the record has for what is taken to be another person, and where.
    """
    by_content = {entry["sha256"]: split for split, entries in record.items() for entry in entries if entry["sha256"]}
    by_patient = {entry["patient"]: split for split, entries in record.items() for entry in entries if entry["patient"]}
    recorded = [by_content.get(fingerprint, "") for fingerprint in file_hashes(cases)]
    if not any(recorded):
        namesakes = [case for case in cases if case.patient in by_patient and not _is_unique(case.patient)]
        if on_namesake:
            for case in namesakes:
                on_namesake(case, by_patient[case.patient])
        elif namesakes:
            log.warning(
                f"No scan here is one that training saw, so patient IDs that it also had, such as "
                f"{namesakes[0].patient}, are taken to mean other people."
            )
        by_patient = {patient: split for patient, split in by_patient.items() if _is_unique(patient)}
    by_patient |= {case.patient: split for case, split in zip(cases, recorded, strict=True) if case.patient and split}
    return [split or by_patient.get(case.patient, "") for case, split in zip(cases, recorded, strict=True)]


def _with_splits(cases: Sequence[Case], record: Record) -> list[Case]:
    unseen = "" if any(case.split == "test" for case in cases) else "test"
    pairs = zip(cases, recorded_splits(cases, record), strict=True)
    return [replace(case, split=split or case.split or unseen) for case, split in pairs]
