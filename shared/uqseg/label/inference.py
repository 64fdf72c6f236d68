"""The app's two models: the mask, and the uncertainty as something that a viewer can lay over the scan."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ..bundles import metadata_of
from ..data.formats import read_scan, write_nifti
from ..data.formats.itk import write_nrrd
from ..errors import UqsegError
from ..model import WEIGHTS
from ..options import one_of
from ..results.case_files import ENTROPY, MASK
from .predictions import Predictions, summary_in

# In bits: the entropy of a 5%, a 15% and a 32% chance of another class.
BANDS = {"uncertainty_low": 0.3, "uncertainty_medium": 0.6, "uncertainty_high": 0.9}
_TYPES = ("uint8", "uint16", "int16", "int32", "float32")


class Segmentation(InferTask):
    file = MASK

    def __init__(self, predictions: Predictions) -> None:
        labels = predictions.model.classes.by_name
        super().__init__(InferType.SEGMENTATION, labels, 3, metadata_of(predictions.root)["description"])
        self.predictions = predictions

    def is_valid(self) -> bool:
        return True

    def get_path(self, validate: bool = True) -> str | None:
        """None for an upload, which would replace the weights without their record and keep no copy."""
        return str(self.predictions.model_dir / WEIGHTS) if validate else None

    def __call__(self, request: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        if not isinstance(request["image"], str) or not request["image"]:
            raise UqsegError("The studies have no such scan. Give the ID of one, or upload a file.")
        suffix = one_of("result_extension", request.get("result_extension") or ".nii.gz", (".nii.gz", ".nrrd"))
        dtype = request.get("result_dtype") and one_of("result_dtype", request["result_dtype"], _TYPES)
        with self.predictions.of(Path(request["image"]).resolve()) as folder:
            # The server deletes this file once it is sent.
            with NamedTemporaryFile(suffix=suffix, delete=False) as reserved:
                reply = Path(reserved.name)
            if suffix == ".nii.gz" and not dtype:
                shutil.copyfile(folder / self.file, reply)
            else:
                kept = read_scan(folder / self.file)
                voxels = self.converted(kept.voxels, np.dtype(dtype or kept.voxels.dtype))
                if suffix == ".nrrd":
                    write_nrrd(reply, voxels, kept.grid, compress=request.get("result_compress") is True)
                else:
                    write_nifti(reply, voxels, kept.grid)
            return str(reply), {"label_names": self.labels, "centroids": {}, "summary": summary_in(folder)}

    def converted(self, voxels: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return voxels.astype(dtype, copy=False)


class Uncertainty(Segmentation):
    """The entropy in bits. Viewers ask for whole numbers, and get the `BANDS`."""

    file = ENTROPY

    def __init__(self, predictions: Predictions) -> None:
        super().__init__(predictions)
        self.labels = {name: value for value, name in enumerate(BANDS, 1)}
        self.description = f"Where the mask is uncertain: from {', '.join(map(str, BANDS.values()))} bits of entropy"

    def converted(self, voxels: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if dtype.kind == "f":
            return voxels
        return np.add.reduce([voxels >= least for least in BANDS.values()], dtype=dtype)
