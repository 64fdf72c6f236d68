"""`uqseg convert`: scans in any format, as the flat folder of NIfTI files that MONAI Label lists."""

import filecmp
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..console import counted, log
from ..data.cases import Case, as_items
from ..data.formats import write_nifti
from ..data.preprocess import Prepare, ReadLabeld
from ..data.scan import SIMULATED, Grid, unplaced_grid
from ..data.studies import STUDIES_LIST
from ..errors import UqsegError
from ..files import as_path, check_writable, read_json, write_json
from ..options import check
from ..runtime import for_each_scan

LABELS = Path("labels", "final")


def convert_studies(cases: Sequence[Case], output_dir: Any, prepare: Prepare, read_label: ReadLabeld) -> None:
    """It adds to the folder, and replaces nothing in it. A bad scan does not stop the others."""
    check(path={"output_dir": output_dir})
    check_writable(folder := as_path(output_dir), "--output_dir")
    listing = folder / STUDIES_LIST
    try:
        rows = {row["image"]: row for row in read_json(listing, "Correct its JSON.")} if listing.is_file() else {}
    except (KeyError, TypeError) as error:
        raise UqsegError(f"{listing} is not a list of entries with an image each. Correct it.") from error
    (folder / LABELS).mkdir(parents=True, exist_ok=True)
    items, problems = as_items(cases), []

    def convert(index: int) -> None:
        try:
            row = _convert(prepare.read(items[index]), folder, prepare, read_label)
            rows[row["image"]] = row
        except UqsegError as error:
            problems.append(str(error))

    try:
        for_each_scan(convert, len(items), "Converting")
    finally:
        write_json(listing, [rows[name] for name in sorted(rows)])
    log.info(f"{counted(len(cases) - len(problems), 'scan')}: {folder}")
    for problem in sorted(problems):
        log.info(f"problem: {problem}")
    if problems:
        raise UqsegError(f"{len(problems)} of {len(cases)} scans were not converted. The first: {min(problems)}")


def _convert(item: dict[str, Any], folder: Path, prepare: Prepare, read_label: ReadLabeld) -> dict[str, str]:
    case, scan = item["case"], item["scan"]
    name, grid, voxels = f"{case.name}.nii.gz", scan.grid, scan.voxels
    labelled = read_label(item) if case.label else None
    if grid.spacing is None and not grid.placed:
        # A copy would make a part of a spacing look like a whole one.
        grid = replace(unplaced_grid(grid.shape), flat=grid.flat)
    if voxels.dtype.name in ("bool", "float16", "int64", "uint64"):
        voxels = voxels.astype(np.float32)
    _add_scan(folder / name, voxels, grid, SIMULATED * scan.simulated, case)
    if labelled and labelled["unlabelled"] is not None:
        log.info(f"{case.name} comes without its partial label, which MONAI Label would take for a whole one.")
    elif labelled and not any((folder / LABELS / (case.name + end)).exists() for end in (".nii.gz", ".nii", ".nrrd")):
        write_nifti(folder / LABELS / name, labelled["label"], grid)
    facts = {"patient": case.patient, "group": case.group, "split": case.split} | dict(case.columns)
    return {"image": name} | {key: cell for key, cell in facts.items() if cell} | prepare.columns(scan, item["regrid"])


def _add_scan(path: Path, voxels: np.ndarray, grid: Grid, note: str, case: Case) -> None:
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        write_nifti(draft := Path(scratch, path.name), voxels, grid, note=note)
        if not path.exists():
            draft.rename(path)
        elif not filecmp.cmp(draft, path, shallow=False):
            raise UqsegError(f"{path} exists, and is not a copy of {case.image}. Rename one, or use another folder.")
