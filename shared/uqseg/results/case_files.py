"""The files in one case's output folder."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..data.cases import Case
from ..data.formats import write_nifti
from ..errors import UqsegError
from ..files import remove_drafts, write_json
from ..model import Model
from ..sampling.accumulator import LEARNED_MAPS, MEASURES
from .case_page import write_case_page
from .dicom_files import SEGMENTATION, UNCERTAINTY, write_dicom_files
from .finished import unmark
from .pictures import Views
from .viewer import Slicer

SIMULATED_NOTE = "Model trained on simulated data"
MASK, ENTROPY, SUMMARY = "segmentation.nii.gz", "uncertainty.nii.gz", "summary.json"
_MAP_FILES = {name: f"{name}.nii.gz" for name in (*MEASURES, *LEARNED_MAPS)} | {"entropy": ENTROPY}
_FILES = (
    *(SUMMARY, "report.html", MASK, "probabilities.nii.gz"),
    *(SEGMENTATION, UNCERTAINTY, *_MAP_FILES.values()),
)


def check_inputs_are_safe(folder: Path, case: Case) -> None:
    for path in filter(None, (case.image, case.label, case.brain_mask, *case.files)):
        if path.name in _FILES and path.parent.resolve() == folder.resolve():
            raise UqsegError(f"The results would replace your {path}. Choose another --output_dir.")


def remove_case_files(folder: Path) -> None:
    """Remove an earlier run's files, which would pass for this run's."""
    if folder.is_dir():
        unmark(folder)
        remove_drafts(folder)
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)


def case_files(folder: Path) -> list[str]:
    return [name for name in _FILES if (folder / name).is_file()]


def write_case_files(
    folder: Path,
    output: Mapping[str, Any],
    summary: Mapping[str, Any],
    model: Model,
    views: Views,
    slicer: Slicer | None,
    dicom: bool,
) -> dict[str, Any]:
    """Write a postprocessed case, and return the summary as it was written."""
    remove_case_files(folder)
    grid, note = output["scan"].grid, SIMULATED_NOTE if model.simulated else ""
    volumes = {MASK: model.classes.to_values(output["pred"])}
    volumes |= {_MAP_FILES[name]: values.astype(np.float32, copy=False) for name, values in output["maps"].items()}
    volumes |= {"probabilities.nii.gz": output["probabilities"]} if "probabilities" in output else {}
    with ThreadPoolExecutor(1) as pool:
        jobs = [pool.submit(write_nifti, folder / name, voxels, grid, note=note) for name, voxels in volumes.items()]
        if dicom:
            parts = output["scan"], output["pred"], output["maps"]["entropy"], model.classes.names
            summary = {**summary, "dicom": write_dicom_files(folder, *parts, note or "Research use only")}
        write_case_page(folder / "report.html", output, summary, views, slicer)
        for job in jobs:
            job.result()
    write_json(folder / SUMMARY, summary)
    return dict(summary)
