"""Which patients serve which step of calibration."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import counted, log
from ..data import fingerprints
from ..data.cases import Case, as_items
from ..data.formats import read_scan
from ..data.split_record import SEEN, Record, check_copies, file_hashes, make_record, recorded_splits, voxels_seen
from ..data.splits import interleaved
from ..errors import UqsegError
from ..files import read_json, write_json


class Patients:
    """The labelled cases, in the splits that the model's training gave them.

    A case that training did not know is for calibration, unless it is marked `val` or `test`. Where no patient is in
    `val`, a third of the calibration patients go there.
    """

    def __init__(self, cases: Sequence[Case], splits_file: Path) -> None:
        if not splits_file.is_file():
            raise UqsegError(f"{splits_file} is missing, so the patients that training used are unknown. Restore it.")
        if not (labelled := [case for case in cases if case.label]):
            raise UqsegError(f"No labelled cases found with {cases[0].image}. Calibration needs labels.")
        self.splits_file = splits_file
        self.record: Record = read_json(splits_file)
        recorded = recorded_splits(labelled, self.record, on_namesake=_refuse_namesake)
        split_of: dict[str, str] = {}
        for case, known in zip(labelled, recorded, strict=True):
            if known in SEEN and case.split == "calibration":
                use = "was trained on" if known == "train" else "chose its epoch or its settings on"
                raise UqsegError(
                    f"{case.image} is marked for calibration, but the model {use} patient {case.person}. "
                    "Calibrate on other patients."
                )
            given = "calibration" if case.split in ("", "train") else case.split
            split = "calibration" if case.split == "calibration" else known or given
            if split_of.setdefault(case.person, split) != split:
                raise UqsegError(
                    f"Patient {case.person} is in both {split_of[case.person]} and {split} (see {case.image}). "
                    "Put all of a patient's scans in one split."
                )
        if "val" not in split_of.values():
            free = interleaved({c.person: c.group for c in labelled if split_of[c.person] == "calibration"}, seed=0)
            if not free:
                raise UqsegError(
                    f"The patients with {labelled[0].image} were all used for training or are kept for test. "
                    "Give the data that the model was trained with, or new labelled patients."
                )
            stand_ins = free[: max(len(free) // 3, 1)]
            split_of |= dict.fromkeys(stand_ins, "val")
            log.info(f"No validation scan is here, so {counted(len(stand_ins), 'patient')} will stand in.")
        self.cases = [replace(case, split=split_of[case.person]) for case in labelled]
        self.hashes = file_hashes(self.cases)
        check_copies(self.cases, self.hashes)

    def of(self, split: str) -> list[Case]:
        return [case for case in self.cases if case.split == split]

    def items(self, split: str) -> list[dict[str, Any]]:
        """Reading refuses one that is a copy, in another format, of a scan that an earlier step used."""
        seen = voxels_seen(self.record, {"val": ["train"], "calibration": SEEN}.get(split, ()))
        return [item | {"trained_on": seen} for item in as_items(self.of(split))]

    def save(self) -> None:
        """Note the cases that calibration took, so that evaluation does not count them as test cases."""
        listed = {entry["sha256"]: split for split, entries in self.record.items() for entry in entries}
        taken = {
            sha256: case
            for case, sha256 in zip(self.cases, self.hashes, strict=True)
            if case.split in ("val", "calibration") and listed.get(sha256) != case.split
        }
        if taken:
            cases = list(taken.values())
            added = make_record(cases, sha256=list(taken), voxels=fingerprints.of_each(fingerprints.of_scan, cases))
            record = {
                split: [entry for entry in self.record.get(split, []) if entry["sha256"] not in taken]
                + [entry | {"from": "calibration"} for entry in entries]
                for split, entries in added.items()
            }
            write_json(self.splits_file, record)
            log.info(f"Calibration took {counted(len(taken), 'new scan')}, which evaluation will leave out of test.")


def _refuse_namesake(case: Case, split: str) -> None:
    if split in SEEN and not _numbered_by_simulation(case):
        raise UqsegError(
            f"The model's {split} split has a patient {case.patient} too. Calibrate on other patients, or if this is "
            "another person, give them another ID."
        )


def _numbered_by_simulation(case: Case) -> bool:
    """Every simulated data set counts its patients from 1."""
    prefix, _, number = case.patient.partition(f"{case.group}-")
    return bool(number) and not prefix and number in str(case.image) and read_scan(case.image, case.files).simulated
