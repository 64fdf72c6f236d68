"""Folder layouts that pair scans with labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import UqsegError
from ..files import read_json
from .cases import Case
from .formats import stem_of, suffix_of

# Picks the cases of one data set's layout out of some scans' paths, or none if they are not in that layout.
Layout = Callable[[Sequence[Path]], list[Case]]
DECATHLON_FOLDERS = {"imagesTr": "labelsTr", "imagesTs": "labelsTs"}
_BRAIN_MASKS = "brain_masks"


def top_folder(path: Path, names: Any) -> Path | None:
    """The nearest of a path and its parents that has one of these names."""
    return next((folder for folder in (path, *path.parents) if folder.name in names), None)


def paired_cases(scans: Sequence[Path], label_folders: Mapping[str, str], below: Path | None = None) -> list[Case]:
    """The scans under a folder named by a key, each with what has the same stem under the value's folder."""

    @cache
    def by_stem(folder: Path) -> dict[str, list[Path]]:
        held: dict[str, list[Path]] = {}
        for path in sorted(folder.glob("[!.]*")):
            if suffix_of(path) or path.is_dir():
                held.setdefault(stem_of(path), []).append(path)
        return held

    def partner(scan: Path, top: Path, name: str) -> Path | None:
        twin = top.with_name(name) / scan.relative_to(top)
        # nnU-Net ends a scan's name, and not its label's, with the channel.
        found = by_stem(twin.parent).get(stem_of(twin)) or by_stem(twin.parent).get(stem_of(twin).removesuffix("_0000"))
        return twin if twin in (found or []) else found[-1] if found else None

    cases = []
    for scan in scans:
        top = top_folder(scan, label_folders)
        if top and (below is None or top.is_relative_to(below)):
            label, brain_mask = (partner(scan, top, name) for name in (label_folders[top.name], _BRAIN_MASKS))
            cases.append(Case(scan, label, top.parent.name if scan == top else "", brain_mask=brain_mask))
    return cases


def decathlon_cases(scans: Sequence[Path]) -> list[Case]:
    """The Medical Segmentation Decathlon's and nnU-Net's folders. `imagesTs` is the test split."""
    described, cases = cache(_described), []
    for case in paired_cases(scans, DECATHLON_FOLDERS):
        top = top_folder(case.image, DECATHLON_FOLDERS)
        assert top is not None
        split = "test" if top.name == "imagesTs" else ""
        cases.append(replace(case, split=split, **described(top.with_name("dataset.json"))))
    return cases


def _described(path: Path) -> dict[str, Any]:
    """What a `dataset.json` says about every case."""
    description = read_json(path, "Correct its JSON, or remove it.") if path.is_file() else {}
    if not isinstance(description, dict):
        return {}
    channels = description.get("channel_names") or description.get("modality") or {}
    if isinstance(channels, dict | list) and len(channels) > 1:
        raise UqsegError(f"{path} describes {len(channels)} channels a scan, but uqseg takes one. Keep only that one.")
    labels = description.get("labels")
    # The Decathlon gives each value its name, and nnU-Net each name its value.
    pairs = [(str(a), str(b)) for a, b in labels.items()] if isinstance(labels, dict) else []
    names = {int(a): b for pair in pairs for a, b in (pair, pair[::-1]) if re.fullmatch(r"\d+", a)}
    ignored = next((value for value, name in names.items() if name == "ignore"), None)
    values = sorted(names.keys() - {0, ignored})
    complete = values == list(range(1, len(values) + 1)) and len(names) == len(pairs)
    return {"class_names": tuple(names[value] for value in values) if complete else (), "ignore_label": ignored}
