"""Scans with the skull and without. A network that has never seen a scalp takes its fat for vessels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqseg.data.cases import Case
from uqseg.data.labels import read_aligned
from uqseg.data.scan import Scan
from uqseg.errors import UnknownKindError, UqsegError

STRIPPED, PRESENT = "stripped", "present"


def with_kind(scan: Scan, case: Case, option: str) -> Scan:
    """A case's brain mask strips it. Otherwise its own word counts, then the option, and then its looks."""
    if case.skull not in ("", "auto", STRIPPED, PRESENT):
        raise UqsegError(f"The skull column of {scan.path} is {case.skull!r}. Use {STRIPPED} or {PRESENT}.")
    if case.brain_mask:
        brain = read_aligned(case.brain_mask, scan) > 0
        voxels = np.where(brain, scan.voxels, min(scan.voxels.min(), 0))
        if not brain.any() or voxels.min() == voxels.max():
            raise UqsegError(
                f"{case.brain_mask} leaves nothing of {scan.path}. Give a mask that is above 0 in the brain."
            )
        return replace(scan, voxels=voxels, kind=STRIPPED, kept=brain)
    said = case.skull or option
    return replace(scan, kind=said if said != "auto" else STRIPPED if looks_stripped(scan.voxels) else PRESENT)


def looks_stripped(voxels: np.ndarray) -> bool:
    """Whether much of it is cleared, and the rest has little of the darkness of bone and air.

    Some scanners clear the air themselves, so the first alone would not do.
    """
    # From both ends inwards, so that mirroring the scan changes nothing.
    steps = [max(side // 96, 1) for side in voxels.shape]
    lines = [np.arange(0, (side + 1) // 2, step) for side, step in zip(voxels.shape, steps, strict=True)]
    values = voxels[np.ix_(*(np.union1d(line, -1 - line) for line in lines))].astype(np.float32)
    rest = values[values > values.min()] - values.min()
    cleared = 1 - rest.size / values.size
    if cleared > 0.9:  # Little but the vessels is left.
        return True
    return bool(cleared > 0.1 and (rest < 0.25 * np.percentile(rest, 75)).mean() < 0.1)


def check_kind(scan: Scan, known: Sequence[str]) -> None:
    if not known or scan.kind in known:
        return
    if scan.kind == PRESENT:
        raise UnknownKindError(
            f"{scan.path} has its skull, but the model was trained on skull-stripped scans only. Give it a brain_mask "
            "in a case list, or train on both kinds. If it is in fact stripped, give --skull stripped."
        )
    raise UnknownKindError(
        f"{scan.path} is skull-stripped, but the model was trained on scans with their skull only. Give the whole scan "
        "and no brain_mask, or train on both kinds. If it does have its skull, give --skull present."
    )
