"""Training as MONAI Label asks for it: with lists of paths and no `dataset_dir`, on the model in `model_dir`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..console import counted, log
from ..data import fingerprints
from ..data.cases import SPLITS, Case, with_names
from ..data.split_record import SEEN, recorded_splits, voxels_seen
from ..data.splits import Splits
from ..data.studies import study_cases
from ..files import as_path, read_json
from ..model import RECORD, WEIGHTS, Model

Items = Sequence[Mapping[str, Any]]
# The rate times the steps, with which simulated OCT models kept the classes that one new scan lacked.
_SAFE_CHANGE = 0.018


def model_in_place(dataset_dir: Any, model_dir: Any) -> Any:
    """The default of `init_dir`."""
    trained = any((as_path(model_dir) / name).is_file() for name in (WEIGHTS, RECORD))
    return model_dir if dataset_dir is None and trained else None


def kept_options(dataset_dir: Any, init: Model | None) -> dict[str, Any]:
    """MONAI Label gives no preset, so the model's own sizes stand in for one."""
    if dataset_dir is not None or init is None:
        return {}
    facts = init.provenance
    return facts | facts.get("settings", {}) | init.architecture | {"patch_size": init.patch_size}


def rate_that_keeps_classes(rate: float, *, init: Model | None, loader: Any, epochs: int, in_place: bool) -> float:
    """The first few labels often lack a class, and at the full rate the model soon forgets it."""
    voxels = getattr(loader, "class_voxels", [])
    if init is None or not any(voxels) or all(voxels[1:]):
        return rate
    lacking = " or ".join(name for name, count in zip(init.classes.names, voxels[1:], strict=True) if not count)
    if not in_place:
        log.warning(f"No training label holds {lacking}, so the model will unlearn that. Add scans that do.")
        return rate
    rate = min(rate, _SAFE_CHANGE / (epochs * len(loader)))
    log.warning(f"No training label holds {lacking}. So that the model keeps that, the learning rate is {rate:.2g}.")
    return rate


def splits_in_use(splits: Splits, train: Items, val: Items, init: Model | None) -> Splits:
    """Those of the data set, or else of the two lists.

    MONAI Label deals its lists anew for every run, so a patient whom the model knows keeps their split.
    """
    if splits.cases or not (train or val):
        return splits
    cases = with_names(study_cases([*train, *val]))
    known: dict[str, set[str]] = {case.person: set() for case in cases}
    for case, earlier in zip(cases, _earlier_splits(cases, init), strict=True):
        known[case.person] |= {earlier or case.split} - {""}
    dealt = dict.fromkeys(known, "train") | {case.person: "val" for case in cases[len(train) :]}
    split_of = {person: min(had or [dealt[person]], key=SPLITS.index) for person, had in known.items()}
    if "train" not in split_of.values():
        split_of = dict.fromkeys(split_of, "train")
    if held := sum(split not in SEEN for split in split_of.values()):
        log.info(f"Not training on {counted(held, 'patient')} whom the model holds out for testing or calibration.")
    cases = [replace(case, split=split_of[case.person]) for case in cases]
    return Splits(cases, shares={}, seed=0, inherited=init.splits_file if init else None, as_given=True)


def _earlier_splits(cases: Sequence[Case], init: Model | None) -> list[str]:
    if init is None or not init.splits_file.is_file():
        return [""] * len(cases)
    record = read_json(init.splits_file)
    # A converted scan has only its voxels in common with the file that training saw.
    by_voxels = {voxels: split for split in reversed(SPLITS) for voxels in voxels_seen(record, [split])}
    by_file = recorded_splits(cases, record, lambda case, split: None)
    voxels = fingerprints.of_each(fingerprints.of_scan, cases)
    return [by_voxels.get(fingerprint, split) for fingerprint, split in zip(voxels, by_file, strict=True)]
