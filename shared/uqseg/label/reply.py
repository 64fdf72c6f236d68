"""The last step of postprocessing, which serves MONAI Label's stock app."""

from collections.abc import Mapping
from typing import Any, ClassVar

from monai.transforms import Transform

from ..data.formats.names import NIFTI, suffix_of
from ..model import Model
from ..results.summary import summarise


class Replyd(Transform):
    """In a request of MONAI Label's, leaves label values, their affine and the summary where its writer looks."""

    conditions: ClassVar[dict[str, Any]] = {}
    only_reports = True

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        if "image_path" not in data:
            return data
        scan, classes = data["scan"], self._model.classes
        # Left alone, it writes the scan's own format, which may be lossy or two files.
        suffix = suffix_of(scan.path) if suffix_of(scan.path) in (*NIFTI, ".nrrd") else NIFTI[0]
        return {
            **data,
            "pred": classes.to_values(data["pred"]),
            "image_meta_dict": {"original_affine": scan.grid.affine_mm},
            "result": {"summary": summarise(data, classes) | {"simulated": self._model.simulated}},
            "result_extension": data.get("result_extension") or suffix,
        }
