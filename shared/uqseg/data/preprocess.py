"""Dictionary transforms from a case's paths to the network's input, and data sets that use them."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from monai.data import Dataset
from monai.transforms import Transform
from torch import Tensor

from ..errors import UqsegError
from ..files import digest
from ..options import as_value_map
from ..runtime import for_each_scan
from .cases import Case
from .classes import values_in
from .fingerprints import of_voxels
from .formats import read_scan
from .labels import LabelRules, read_label
from .regrid import Regrid
from .scan import Grid, Scan, check_size
from .studies import study_cases


class Prepare(Transform):
    """Reads `image` and puts it on the network's grid. A bundle supplies `plan` and `scale`.

    Leaves `image` (1, *network grid), `scan` and `regrid`.

    Args:
        scan_spacing: in mm, for the scans whose own is unknown.
    """

    def __init__(self, scan_spacing: Any = None) -> None:
        self.scan_spacing = scan_spacing

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        item = self.read(data)
        return item | {"image": self.scale(item["regrid"].image_to_network(item["scan"].voxels))[None]}

    def read(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """Add `case`, `scan` and `regrid` alone. All that can be wrong with a scan shows here."""
        case = data.get("case") or study_cases([data])[0]
        scan = data["image"] if isinstance(data.get("image"), Scan) else read_scan(case.image, case.files)
        if scan.voxels.min() == scan.voxels.max():
            raise UqsegError(f"{scan.path} is blank: every voxel has the same value. Export it again.")
        _refuse_if_trained_on(scan, data.get("trained_on", {}))
        scan, regrid = self.plan(scan, case)
        check_size(scan.path, regrid.network_shape, "would be resampled to")
        return {**data, "case": case, "scan": scan, "regrid": regrid}

    def with_given_spacing(self, grid: Grid, case: Case) -> Grid:
        """A case's own spacing overrules the header's, and the option only stands in for it."""
        sizes, own = case.spacing or self.scan_spacing, grid.spacing
        if not sizes:
            return grid
        given = np.array(sizes if len(sizes) == 3 else np.insert(np.array(sizes, float), grid.slice_axis, 1), float)
        if own is not None and not case.spacing:
            if grid.distance_known:
                return grid
            given = np.where(np.arange(3) == grid.slice_axis, given, own)
        return replace(grid, given_spacing=tuple(given.tolist()), distance_known=len(sizes) == 3)

    @abstractmethod
    def plan(self, scan: Scan, case: Case) -> tuple[Scan, Regrid]:
        """Refuse a scan of the wrong kind; otherwise return it, with what is known of it, and its regridding."""

    def columns(self, scan: Scan, regrid: Regrid) -> dict[str, str]:
        """What a case list must say for a NIfTI copy of a planned scan to be read as the scan was."""
        grid = scan.grid
        if grid.spacing is None or not (grid.given_spacing or grid.areas_only):
            return {}
        sizes = np.delete(grid.spacing, grid.slice_axis) if grid.areas_only else grid.spacing
        return {"spacing": " ".join(map(str, sizes.tolist()))}

    @abstractmethod
    def scale(self, image: Tensor) -> Tensor:
        """Bring intensities to the network's range."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that build this transform again."""

    @property
    def conditions(self) -> dict[str, Any]:
        return {"preprocessing": digest([type(self).__name__, self.settings])[:16]}


def _refuse_if_trained_on(scan: Scan, trained_on: Mapping[str, str]) -> None:
    if trained_on and (name := trained_on.get(of_voxels(scan.voxels))):
        raise UqsegError(
            f"{scan.path} is a copy of {name}, which the model was trained or chosen on. Leave it out of evaluation."
        )


def scale_between(image: Tensor, values: np.ndarray, percentiles: Sequence[float]) -> Tensor:
    """Map two percentiles of `values` to 0 and 1, without clipping, or the extremes if the percentiles coincide."""
    low, high = np.percentile(values, percentiles)
    if high <= low:
        low, high = image.min().item(), image.max().item()
    return image.sub_(float(low)).div_(float(high - low) or 1.0)


class ReadLabeld(Transform):
    """Replaces the path under `label` by the label's values on the scan's grid, and adds the mask `unlabelled` or None.

    Args:
        trained: a model's `labels`, for which the options' value `as_trained` stands.
        merged: the files already hold the model's values, so the model's `label_map` is only kept on record.
    """

    conditions: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        binary: bool = False,
        ignore_label: Any = None,
        label_map: Any = None,
        trained: Any = None,
        merged: bool = False,
    ) -> None:
        self._merged = merged and label_map == "as_trained"
        given = {"ignore_label": ignore_label, "label_map": label_map}
        given |= {name: (trained or {}).get(name) for name, value in given.items() if value == "as_trained"}
        ignore = None if given["ignore_label"] == "none" else given["ignore_label"]
        self.rules = LabelRules(binary, ignore, as_value_map(given["label_map"]))

    @property
    def settings(self) -> dict[str, Any]:
        """The options that are set."""
        merge = {str(value): target for value, target in self.rules.merge.items()}
        options = {"ignore_label": self.rules.ignore, "label_map": merge or None}
        return {name: value for name, value in options.items() if value is not None}

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        case, rules = data.get("case") or Case(data["scan"].path), self.rules
        if self._merged:
            rules = replace(rules, merge={})
        if rules.ignore is None:
            rules = replace(rules, ignore=case.ignore_label)
        label, unlabelled = read_label(Path(data["label"]), data["scan"], rules, case.annotated_slices)
        if (kept := data["scan"].kept) is not None:
            label = label * kept
        found = {"label": label, "unlabelled": unlabelled, "label_values": values_in(label)}
        return {**data, **found, "label_path": data["label"]}


class ForTrainingd(Transform):
    """Puts the label on the network's grid, and keeps only what patches are cut from: three bytes a voxel."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        item = dict(data)
        scan = item.pop("scan")
        item["simulated"], item["kind"] = scan.simulated, scan.kind
        item["image"] = data["image"][0].half().numpy()
        item["label"] = data["regrid"].label_to_network(data["label"])
        if data.get("unlabelled") is not None:
            item["unlabelled"] = data["regrid"].label_to_network(data["unlabelled"].view(np.uint8)) > 0
        return item


class LoadedDataset(Dataset):
    """Preprocesses every case once and keeps it. Unlike `CacheDataset` it hands out the items without copying them.

    Args:
        regrouped: takes the place of `data`, where the splits were made from that and its fellow list.
    """

    def __init__(
        self, data: Sequence[Any], transform: Callable[..., Any], regrouped: Sequence[Any] | None = None
    ) -> None:
        data = data if regrouped is None else regrouped
        super().__init__(data, transform)
        self._items = for_each_scan(super()._transform, len(data), "Reading")

    def _transform(self, index: int) -> Any:
        return self._items[index]
