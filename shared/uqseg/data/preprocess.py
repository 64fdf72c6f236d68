"""Dictionary transforms from a case's paths to the network's input, and data sets that use them."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from monai.data import Dataset
from monai.transforms import Transform
from torch import Tensor

from ..errors import UqsegError
from ..runtime import for_each_scan
from .classes import values_in
from .formats import read_scan
from .labels import read_label
from .regrid import Regrid
from .scan import Scan


class Prepare(Transform):
    """Reads `image` and puts it on the network's grid. A bundle supplies `plan` and `scale`.

    Leaves `image` (1, *network grid), `scan` and `regrid`.
    """

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan = read_scan(Path(data["image"]))
        if scan.voxels.min() == scan.voxels.max():
            raise UqsegError(f"{scan.path} is blank: every voxel has the same value. Export it again.")
        scan, regrid = self.plan(scan)
        image = self.scale(regrid.image_to_network(scan.voxels))
        return {**data, "image": image[None], "scan": scan, "regrid": regrid}

    @abstractmethod
    def plan(self, scan: Scan) -> tuple[Scan, Regrid]:
        """Refuse a scan of the wrong kind; otherwise return it, with what is known of its grid, and its regridding."""

    @abstractmethod
    def scale(self, image: Tensor) -> Tensor:
        """Bring intensities to the network's range."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that build this transform again."""


def scale_between(image: Tensor, values: np.ndarray, percentiles: Sequence[float]) -> Tensor:
    """Map two percentiles of `values` to 0 and 1, without clipping, or the extremes if the percentiles coincide."""
    low, high = np.percentile(values, percentiles)
    if high <= low:
        low, high = image.min().item(), image.max().item()
    return image.sub_(float(low)).div_(float(high - low) or 1.0)


class ReadLabeld(Transform):
    """Replaces the path under `label` by the label's values on the scan's grid."""

    def __init__(self, binary: bool = False) -> None:
        self.binary = binary

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        label = read_label(Path(data["label"]), data["scan"], binary=self.binary)
        return {**data, "label": label, "label_path": data["label"], "label_values": values_in(label)}


class ForTrainingd(Transform):
    """Puts the label on the network's grid, and keeps only what patches are cut from: three bytes a voxel."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        item = dict(data)
        item["simulated"] = item.pop("scan").simulated
        item["image"] = data["image"][0].half().numpy()
        item["label"] = data["regrid"].label_to_network(data["label"])
        return item


class LoadedDataset(Dataset):
    """Preprocesses every case once and keeps it. Unlike `CacheDataset` it hands out the items without copying them."""

    def __init__(self, data: Sequence[Any], transform: Callable[..., Any]) -> None:
        super().__init__(data, transform)
        self._items = for_each_scan(super()._transform, len(data), "Reading")

    def _transform(self, index: int) -> Any:
        return self._items[index]
