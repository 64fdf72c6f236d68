"""COSTA's folders: reading them, and writing simulated scans in their layout."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uqseg import options
from uqseg.data.cases import Case
from uqseg.data.discovery import image_files
from uqseg.data.formats import stem_of, write_nifti
from uqseg.data.layouts import DECATHLON_FOLDERS, decathlon_cases, top_folder
from uqseg.data.scan import SIMULATED
from uqseg.errors import UqsegError
from uqseg.files import as_path
from uqseg.simulation import UNLABELLED, write_scans

from .phantom import CENTRES, simulate_scan
from .vessel_tree import given_vessels, grow_vessels

_ADAM_VISIT = re.compile(r"(\d{5})[BF]?-")  # B and F mark one person's baseline and follow-up.

# The paper's two training centres get half of the scans.
_CENTRE_CYCLE = ("IXI-Guys", "IXI-HH", "IXI-IOP", "ADAM", "IXI-Guys", "IXI-HH", "ICBM", "LocH1")
_TEST_EVERY = 5


def costa_cases(files: Sequence[Path]) -> list[Case]:
    """The scans in `imagesTr` and `imagesTs`, flat or by centre. The release's test scans keep that split."""
    cases = []
    for case in decathlon_cases(files):
        subject, _, ending = stem_of(case.image).removesuffix("_0000").rpartition("_")
        subfolders = case.image.relative_to(top_folder(case.image, DECATHLON_FOLDERS) or "").parts[:-1]
        centre = subfolders[0] if subfolders else ending if ending in CENTRES else ""
        visit = _ADAM_VISIT.match(subject) if centre == "ADAM" else None
        patient = f"{centre}-{visit[1] if visit else subject}" if ending == centre else ""
        cases.append(replace(case, patient=patient, group=centre, class_names=()))
    return cases


def simulate(
    folder: Path,
    scans: int = 30,
    seed: int = 0,
    shape: Sequence[int] = (120, 136, 48),
    unlabelled: int = 2,
    mask_dir: Any = None,
) -> None:
    """Write `scans` labelled scans, a fifth of them in `imagesTs`, and `unlabelled` more in `unlabelled/`.

    Args:
        shape: the field of view, in IXI's voxels of 0.47 x 0.47 x 0.8 mm. The default is a miniature head.
        mask_dir: take the vessels from the masks in this folder, in turn, and the field of view with them.
    """
    options.check(count={"scans": scans}, whole={"seed": seed, "unlabelled": unlabelled}, size_3d={"shape": shape})
    if min(shape[:2]) < 48 or shape[2] < 24:
        raise UqsegError(f"--shape is {list(shape)}, but must be at least 48,48,24.")
    masks = image_files(as_path(mask_dir)) if mask_dir else []
    if mask_dir and not masks:
        raise UqsegError(f"No masks found in {mask_dir}. Set --mask_dir to a folder of 3D vessel masks.")
    extent = np.multiply(shape, CENTRES["IXI-Guys"].spacing)

    def write(folder: Path, index: int, generator: np.random.Generator) -> None:
        name = _CENTRE_CYCLE[index % len(_CENTRE_CYCLE)]
        centre, subject = CENTRES[name], f"SIM{index + 1:03}-MRA_{name}.nii.gz"
        if masks:
            vessels = given_vessels(masks[index % len(masks)], centre.spacing)
        else:
            vessels = grow_vessels(generator, extent, centre.spacing)
        voxels, label, grid = simulate_scan(generator, vessels, centre, skull=index % 3 == 1)
        if index >= scans:
            write_nifti(folder / UNLABELLED / subject, voxels, grid, note=SIMULATED)
            return
        part = "Ts" if index % _TEST_EVERY == _TEST_EVERY - 1 else "Tr"
        write_nifti(folder / f"images{part}" / name / subject, voxels, grid, note=SIMULATED)
        write_nifti(folder / f"labels{part}" / name / subject, label, grid, note=SIMULATED)

    write_scans(folder, scans + unlabelled, seed, write)
