"""Dealing patients into `train`, `val`, `calibration` and `test`."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..console import counted, log
from ..errors import Refuse, UqsegError, refuse_at_once
from ..files import digest, read_json
from ..options import as_flag, as_names, check
from ..runtime import for_each_scan
from . import fingerprints
from .cases import SPLITS, Case, as_items
from .split_record import (
    SEEN,
    Record,
    check_copies,
    file_hashes,
    make_record,
    recorded_splits,
    voxels_seen,
    with_inherited,
    with_recorded_splits,
)

# A 90% conformal interval needs nine patients, which a data set of forty can spare.
_CALIBRATION_PATIENTS, _ENOUGH_PATIENTS = 9, 40


class Splits:
    """The labelled cases, split by patient and evenly over vendors or centres.

    Args:
        shares: the share of the patients for `val`, `calibration` and `test`.
        keep_given: keep the splits that the data set gives, and deal only the other patients.
        train_groups: if any, patients of all other vendors or centres go to `test`.
        recorded: an earlier model's `splits.json`, to follow in place of all the above.
        inherited: that of a model that is fine-tuned. Its patients keep their splits, and the others are dealt.
        as_given: deal nobody. Without `val` patients, the training scans then choose the epoch.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        *,
        shares: Mapping[str, float],
        seed: int,
        keep_given: Any = True,
        train_groups: Any = (),
        recorded: Path | None = None,
        inherited: Path | None = None,
        as_given: bool = False,
        refuse: Refuse = refuse_at_once,
    ) -> None:
        self.cases: list[Case] = []
        if not cases:
            return
        labelled = [case for case in cases if case.label]
        if not labelled:
            raise UqsegError(
                f"No labelled cases found: {cases[0].image} and the scans with it have no labels. "
                "Give a case list with image and label columns, or a folder with images/ and labels/."
            )
        if sum(shares.values()) >= 1:
            raise UqsegError("--val_share, --calibration_share and --test_share leave nothing to train on. Lower them.")
        if len(labelled) < len(cases):
            log.info(f"Leaving out {counted(len(cases) - len(labelled), 'scan')} with no label.")
        if unnamed := sum(not case.patient for case in labelled):
            log.info(f"No patient is given for {counted(unnamed, 'scan')}, so each counts as a patient of its own.")

        if recorded:
            labelled, keep_given, train_groups = with_recorded_splits(labelled, recorded), True, ()
            shares = dict.fromkeys(shares, 0)

        groups = {case.person: case.group for case in labelled}
        outside = _outside(groups, as_names(train_groups))
        groups = {person: group for person, group in groups.items() if person not in outside}
        given = (
            _given_splits([case for case in labelled if case.person in groups], refuse) if as_flag(keep_given) else {}
        )
        earlier = recorded or inherited
        self._earlier = _read_earlier(earlier) if earlier else {}
        had = zip(labelled, recorded_splits(labelled, self._earlier), strict=True) if inherited else ()
        pinned = {case.person: split for case, split in had if split}
        self._known_before = {person for person, split in pinned.items() if split in SEEN}
        new = {person: group for person, group in groups.items() if person not in pinned}
        kept = {person: given.pop(person, split) for person, split in pinned.items()}
        if as_given or ({"train", "val"} <= set(kept.values()) and given.keys() == new.keys()):
            dealt = given
        else:
            dealt = _deal(new, given, shares, seed)
        split_of = kept | dealt | dict.fromkeys(outside, "test")
        _check_inherited(split_of, pinned)
        self.cases = [replace(case, split=split_of[case.person]) for case in labelled]

        patients = Counter(split_of.values())
        if not patients["train"] or not (patients["val"] or as_given):
            raise UqsegError(
                f"Training needs a labelled patient in train and one in val, but got {patients['train']} and "
                f"{patients['val']}. Add patients, or change the case list's split column."
            )
        self.patients = {split: patients[split] for split in SPLITS}
        self._files = file_hashes(self.cases)
        check_copies(self.cases, self._files, refuse)
        log.info("Patients: " + ", ".join(f"{count} {split}" for split, count in self.patients.items()) + ".")
        if not patients["val"]:
            log.warning("With no validation patient, the validation Dice is that of the training scans, and too high.")

    @cached_property
    def record(self) -> Record:
        """It reads every scan, and refuses a copy in another format and split."""
        voxels = for_each_scan(lambda index: fingerprints.of_scan(self.cases[index]), len(self.cases), "Finding copies")
        check_copies(self.cases, voxels)
        record = make_record(self.cases, sha256=self._files, voxels=voxels)
        if not self._earlier:
            return record
        for split in SEEN:
            seen = voxels_seen(self._earlier, [split])
            for case, fingerprint in zip(self.cases, voxels, strict=True):
                if fingerprint in seen and SPLITS.index(case.split) > SPLITS.index(split):
                    raise UqsegError(
                        f"{case.image} ({case.split}) is a copy of {seen[fingerprint]}, which the earlier model had in "
                        f"{split}. Put its patient there too."
                    )
        return with_inherited(record, self._earlier, self._known_before)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the voxels of any scan or label that training reads, and with the splits."""
        record = make_record(self.cases, sha256=self._files)
        labels = [case.label for case in self._in_training if case.label]
        return digest([record["train"], record["val"], fingerprints.of_each(fingerprints.of_files, labels)])

    @cached_property
    def details(self) -> str:
        """Also changes with their headers and masks, and with what the case list says of how to read them."""
        return digest(fingerprints.of_each(fingerprints.of_case, (replace(c, columns=()) for c in self._in_training)))

    @property
    def _in_training(self) -> list[Case]:
        return [case for case in self.cases if case.split in ("train", "val")]

    def items(self, split: str) -> list[dict[str, Any]]:
        items = as_items(case for case in self.cases if case.split == split)
        return self.items("train") if split == "val" and not items else items

    def check_given(self) -> None:
        if not self.cases:
            check(path={"dataset_dir": None})


def _read_earlier(splits_file: Path) -> Record:
    """A shared model comes without one."""
    if splits_file.is_file():
        return read_json(splits_file)
    log.warning(f"{splits_file} is missing, so scans that the earlier model was trained on cannot be kept out of test.")
    return {}


def _check_inherited(split_of: Mapping[str, str], pinned: Mapping[str, str]) -> None:
    for person, split in pinned.items():
        if split in SEEN and SPLITS.index(split_of[person]) > SPLITS.index(split):
            raise UqsegError(
                f"Patient {person} would be in {split_of[person]}, but the model of --init_dir had them in {split}. "
                f"Put them in {split}, or leave them out."
            )


def _outside(groups: Mapping[str, str], train_groups: Sequence[str]) -> set[str]:
    present = set(groups.values())
    if train_groups and present.isdisjoint(train_groups):
        raise UqsegError(
            f"--train_groups is {','.join(train_groups)}, but the data's groups are {sorted(present)}. "
            "Name some of those, or pass --train_groups '' to use all."
        )
    return {person for person, group in groups.items() if train_groups and group not in train_groups}


def _given_splits(cases: Sequence[Case], refuse: Refuse) -> dict[str, str]:
    given: dict[str, str] = {}
    for case in cases:
        if case.split and given.setdefault(case.person, case.split) != case.split:
            refuse(
                UqsegError(
                    f"Patient {case.person} is in both {given[case.person]} and {case.split} (see {case.image}). "
                    "Put all of a patient's scans in one split."
                )
            )
    return given


def _deal(
    groups: Mapping[str, str], given: Mapping[str, str], shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    free = [person for person in groups if person not in given]
    wanted = {split: round(share * len(groups)) for split, share in shares.items() if split not in given.values()}
    if "val" in wanted:
        wanted["val"] = max(wanted["val"], 1)
    if "calibration" in wanted and shares["calibration"] and len(groups) >= _ENOUGH_PATIENTS:
        wanted["calibration"] = max(wanted["calibration"], _CALIBRATION_PATIENTS)
    if not free:
        # Every patient has a split, but choosing an epoch still takes some validation patients.
        free = [person for person in groups if given[person] == "train"]
        wanted = {"val": wanted.get("val", 0)}

    queue = interleaved({person: groups[person] for person in free}, seed)
    spare = len(queue) - ("train" not in (split for person, split in given.items() if person not in free))
    split_of = dict(given) | dict.fromkeys(free, "train")
    for split in ("val", "test", "calibration"):
        count = max(min(wanted.get(split, 0), spare), 0)
        split_of |= dict.fromkeys(queue[:count], split)
        queue, spare = queue[count:], spare - count
    return split_of


def interleaved(groups: Mapping[str, str], seed: int) -> list[str]:
    """Shuffle patients so that every stretch of the result holds the groups in proportion."""
    generator = random.Random(seed)
    members = defaultdict(list)
    for person in sorted(groups):
        members[groups[person]].append(person)
    position: dict[str, float] = {}
    for people in members.values():
        generator.shuffle(people)
        offset = generator.random()
        position |= {person: (rank + offset) / len(people) for rank, person in enumerate(people)}
    return sorted(position, key=position.__getitem__)
