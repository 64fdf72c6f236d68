"""One scan at a time from Python, without files."""

import os
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from monai.bundle import ConfigParser
from monai.data import MetaTensor

from .bundles import activate, find_bundle, run_folder
from .configs import config_files
from .data.cases import Case
from .data.discovery import find_cases
from .data.formats.tensors import IN_MEMORY, scan_of_tensor, tensor_on_grid
from .data.scan import Grid
from .errors import UqsegError, unwrapped
from .evaluator import postprocessed
from .results.summary import summarise
from .results.writer import ResultWriter
from .workflows import checked_overlays, with_paths

_FOR_RUNS = ("dataset_dir", "output_dir", "split", "overwrite", "dicom", "distributed")
_SAMPLING = Lock()  # Each scan seeds torch's generators, which all threads share.


@dataclass(frozen=True)
class Result:
    """Its tensors are on the CPU, and have the scan's shape and affine.

    Attributes:
        mask: label values, as in `segmentation.nii.gz`.
        maps: `entropy` in bits, the method's learned map if it has one, and the `measures` that were asked for.
        summary: as in `summary.json`.
        probabilities: if they were asked for, with the classes first and background as class 0.
    """

    mask: MetaTensor
    maps: dict[str, MetaTensor]
    summary: dict[str, Any]
    probabilities: MetaTensor | None
    grid: Grid


class Segmenter:
    """A trained model, loaded once. It gives what `uqseg predict` gives with the same options.

    Args:
        bundle: a name or a folder.
        model_dir: by default `runs/BUNDLE/model`.
        options: those of `uqseg predict`, such as `method`, `samples` or `device`.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str],
        model_dir: str | os.PathLike[str] | None = None,
        *,
        preset: Any = (),
        **options: Any,
    ) -> None:
        root = find_bundle(os.fspath(bundle))
        if for_runs := [name for name in options if name in _FOR_RUNS]:
            raise UqsegError(f"{for_runs[0]} means nothing for one scan in memory. Use uqseg.workflows.run_workflow.")
        parser = ConfigParser()
        parser.read_config([*config_files(root, "predict"), *checked_overlays(root, "predict", preset, options)])
        fixed = {"model_dir": model_dir or run_folder(root, "model"), "dataset_dir": ".", "distributed": False}
        parser.update(with_paths(root, options | fixed))
        activate(root)
        part = parser.get_parsed_content
        with unwrapped():
            for check in [key for key in parser.get() if key.startswith("check_")]:
                part(check)
            self.model, self._network, self._inferer = part("model"), part("network"), part("inferer")
            self._preprocessing, self._postprocessing = part("preprocessing"), part("postprocessing")
            self.calibration = part("calibration_in_use")
            self._run = next((handler.run for handler in part("handlers") if isinstance(handler, ResultWriter)), {})
            self._finding = part("dataset#data#cases#layout"), part("stack")
        self.method = self._inferer.method
        self.method.check(self._network)
        self.size_multiple: int = getattr(self._network, "size_multiple", 1)

    def __call__(self, scan: str | os.PathLike[str] | MetaTensor | Case) -> Result:
        """Segment a file, a DICOM series' folder, or a tensor (x, y, z) or (1, x, y, z) as `LoadImage` gives it."""
        item = self._item(scan)
        with unwrapped():
            item = self._preprocessing(item)
            with _SAMPLING:
                item["pred"] = self._inferer(item["image"][None], self._network)[0]
            output = postprocessed(self._postprocessing, item)
        grid = output["scan"].grid
        shape, like = (scan.shape, scan) if isinstance(scan, MetaTensor) else (grid.file_shape, grid)
        probabilities = output.get("probabilities")
        if probabilities is not None:
            probabilities = tensor_on_grid(np.moveaxis(probabilities, -1, 0), (-1, *grid.file_shape), like)
        return Result(
            tensor_on_grid(self.model.classes.to_values(output["pred"]), shape, like),
            {name: tensor_on_grid(values, shape, like) for name, values in output["maps"].items()},
            summarise(output, self.model.classes) | self._run,
            probabilities,
            grid,
        )

    def _item(self, scan: Any) -> dict[str, Any]:
        if isinstance(scan, MetaTensor):
            return {"image": scan_of_tensor(scan), "case": Case(IN_MEMORY, name=IN_MEMORY.name)}
        if not isinstance(scan, Case | str | os.PathLike):
            raise UqsegError(
                f"The scan is a {type(scan).__name__}, but must be a path or a MetaTensor, whose affine gives its "
                "spacing: MetaTensor(voxels, affine=affine)."
            )
        cases = [scan] if isinstance(scan, Case) else find_cases(Path(scan), *self._finding)
        if len(cases) > 1:
            raise UqsegError(f"{scan} holds {len(cases)} scans. Give one at a time, or use uqseg predict.")
        return {"image": cases[0].image, "case": cases[0]}
