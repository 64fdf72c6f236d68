"""The files in one case's output folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..data.formats import write_nifti
from ..files import write_json
from ..model import Model
from ..sampling.accumulator import LEARNED_MAPS, MEASURES
from .pages import write_page
from .pictures import Views, data_url, draw

SIMULATED_NOTE = "Model trained on simulated data"
_MAP_FILES = {name: f"{name}.nii.gz" for name in (*MEASURES, *LEARNED_MAPS)} | {"entropy": "uncertainty.nii.gz"}
_FILES = ("summary.json", "report.html", "segmentation.nii.gz", "probabilities.nii.gz", *_MAP_FILES.values())


def remove_case_files(folder: Path) -> None:
    """Remove an earlier run's files, which would pass for this run's."""
    if folder.is_dir():
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)


def write_case_files(
    folder: Path, output: Mapping[str, Any], summary: Mapping[str, Any], model: Model, views: Views
) -> None:
    """Write a postprocessed case. `summary.json` comes last, so it marks a finished case."""
    remove_case_files(folder)
    grid, note = output["scan"].grid, SIMULATED_NOTE if model.simulated else ""
    volumes = {"segmentation.nii.gz": model.classes.to_values(output["pred"])}
    volumes |= {_MAP_FILES[name]: values.astype(np.float32, copy=False) for name, values in output["maps"].items()}
    for name, voxels in volumes.items():
        write_nifti(folder / name, voxels, grid, note=note)
    if "probabilities" in output:
        write_nifti(folder / "probabilities.nii.gz", output["probabilities"], grid, note=note)

    rows = [(view.title, {name: data_url(panel) for name, panel in draw(view).items()}) for view in views(output)]
    write_page(folder / "report.html", "case.html", case=summary, simulated=model.simulated, rows=rows)
    write_json(folder / "summary.json", summary)
