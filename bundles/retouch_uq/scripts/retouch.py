"""RETOUCH's folders: reading them, and writing simulated scans in their layout."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uqseg import options
from uqseg.data.cases import Case
from uqseg.data.formats import stem_of, suffix_of, write_metaimage
from uqseg.data.scan import SIMULATED
from uqseg.errors import UqsegError
from uqseg.simulation import UNLABELLED, write_scans

from .phantom import VENDORS, simulate_scan

FLUIDS = ("IRF", "SRF", "PED")
_SET_FOLDER = re.compile(r"RETOUCH-(?:Training|Test)Set-(\w+)", re.IGNORECASE)
_FLUID_FREE_EVERY = 7


def retouch_cases(files: Sequence[Path]) -> list[Case]:
    """Each `oct.mhd`, named after its folder, with the `reference.mhd` beside it if there is one."""
    cases = []
    for file in files:
        if stem_of(file) == "oct":
            reference = file.with_name("reference" + suffix_of(file))
            release = _SET_FOLDER.fullmatch(file.parent.parent.name)
            cases.append(
                Case(
                    image=file,
                    label=reference if reference.is_file() else None,
                    name=file.parent.name,
                    # RETOUCH names no patients, and its protocol splits by volume.
                    patient=f"{release[1]}-{file.parent.name}" if release else "",
                    group=release[1] if release else "",
                    class_names=FLUIDS if release else (),
                )
            )
    return cases


def simulate(
    folder: Path, scans: int = 30, seed: int = 0, shape: Sequence[int] | None = None, unlabelled: int = 3
) -> None:
    """Write `scans` labelled volumes as RETOUCH's training set, and its test set under `unlabelled/`.

    Args:
        shape: (lateral, depth, B-scans) for all vendors, in place of each one's own.
    """
    options.check(count={"scans": scans}, whole={"seed": seed, "unlabelled": unlabelled})
    if shape is not None:
        options.check(size_3d={"shape": shape})
        if min(shape[:2]) < 64 or shape[2] < 4:
            raise UqsegError(f"--shape is {list(shape)}, but must be at least 64,64,4.")

    def write(folder: Path, index: int, generator: np.random.Generator) -> None:
        name, vendor = list(VENDORS.items())[index % len(VENDORS)]
        healthy = index % _FLUID_FREE_EVERY == _FLUID_FREE_EVERY - 1
        voxels, label, spacing = simulate_scan(generator, vendor, shape or vendor.shape, healthy=healthy)
        if index < scans:
            case = folder / f"RETOUCH-TrainingSet-{name}" / f"TRAIN{index + 1:03}"
            write_metaimage(case / "reference.mhd", label, spacing, note=SIMULATED)
        else:
            case = folder / UNLABELLED / f"RETOUCH-TestSet-{name}" / f"TEST{index - scans + 1:03}"
        write_metaimage(case / "oct.mhd", voxels, spacing, note=SIMULATED)

    write_scans(folder, scans + unlabelled, seed, write)
