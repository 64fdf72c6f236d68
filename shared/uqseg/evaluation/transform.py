"""Everything that evaluation takes from one case, as a few kilobytes of numbers."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from monai.transforms import Transform

from ..data.classes import Classes
from ..data.regrid import resize
from ..options import as_flag
from ..results.postprocess import scored_mask
from .calibration import Calibration, binned
from .ranking import plain
from .shapes import band_around, boundary_distance, cldice, skeleton, surface_distances
from .sparsification import RIVAL, Band

ERROR_BIN_WIDTH, LAST_ERROR_BIN = 0.005, 2000


class Evaluated(Transform):
    """Follows `Measured`. Extends the case's `metrics`, and adds the `curves` from which pooled figures come.

    All is taken on the scan's own grid.

    Args:
        band: how far the band reaches from the mask and the reference, in voxels along each axis.
        sliced: the network's first axis runs over slices that lie far apart, so the band stays within each.
        centrelines: the classes are tubes, so clDice applies.
    """

    conditions: ClassVar[dict[str, Any]] = {}

    def __init__(self, classes: Classes, band: int, *, sliced: Any = False, centrelines: Any = False) -> None:
        self.classes = classes
        self.band = band
        self.sliced = as_flag(sliced)
        self.centrelines = as_flag(centrelines)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        regrid, estimate, spacing = data["regrid"], data["estimate"], data["scan"].grid.spacing
        # In the network's axis order the results are contiguous, and do not depend on how the file was stored.
        mask, reference = (np.ascontiguousarray(regrid.turn(part)) for part in (scored_mask(data), data["reference"]))
        labelled = None if data.get("unlabelled") is None else ~regrid.turn(data["unlabelled"])
        maps = {name: regrid.turn(values).ravel() for name, values in data["maps"].items()}
        steps = np.ones(3) if spacing is None else spacing[list(regrid.axes)]
        band = band_around((mask | reference) > 0, [0 if self.sliced else self.band, self.band, self.band])
        whole: Any = slice(None) if labelled is None else labelled.ravel()
        band = band if labelled is None else band[whole[band]]

        classes, skeletons = self._shape_scores(data["metrics"]["classes"], mask, reference, steps)
        if data["scan"].grid.areas_only and len(mask) > 1:  # Distances would run between slices too.
            classes = {name: scores | {"hd95": None, "surface_distance": None} for name, scores in classes.items()}
        regions: dict[str, Any] = {"whole": (whole, Calibration()), "band": (band, Calibration())}
        for channel, probability in enumerate(estimate.probabilities):
            probability, is_class = resize(probability, mask.shape).cpu().numpy().ravel(), reference.ravel() == channel
            for voxels, calibration in regions.values():
                calibration.add(channel, probability[voxels], is_class[voxels])
            if channel:
                classes[self.classes.names[channel - 1]]["highest_probability"] = float(probability[whole].max())

        wrong = (mask != reference).ravel()
        metrics = data["metrics"] | {
            "classes": classes,
            "distance_unit": "mm" if spacing is not None else data["unit"],
            "calibration": {region: calibration.scores() for region, (_, calibration) in regions.items()},
            "error_detection": {},
        }
        curves = {
            "reliability": {region: plain(np.array(sums.reliability)) for region, (_, sums) in regions.items()},
            "error_bins": {name: _error_bins(values[whole], wrong[whole]) for name, values in maps.items()},
            "changes": estimate.changes,
        }
        if band.size:
            near = Band(mask.ravel()[band], reference.ravel()[band], tuple(line.ravel()[band] for line in skeletons))
            measures = {name: values[band] for name, values in maps.items()}
            measures[RIVAL] = -boundary_distance(
                regrid.turn(data["pred"]) if labelled is not None else mask, band, steps, sliced=self.sliced
            )
            metrics["error_detection"], curves["sparsification"] = near.judge(measures)
            if "variance" in measures:
                curves["variance_thresholds"] = near.by_threshold(measures["variance"])
        if self.sliced:
            sizes = np.full(len(mask), mask[0].size) if labelled is None else labelled.sum((1, 2))
            by_slice = {**estimate.slice_measures, **self._slice_counts(mask, reference, sizes)}
            curves["slices"] = {name: list(compress(values, sizes)) for name, values in by_slice.items()}
        return {**data, "metrics": metrics, "curves": curves}

    def _shape_scores(
        self, known: Mapping[str, Any], mask: np.ndarray, reference: np.ndarray, spacing: np.ndarray
    ) -> tuple[dict[str, Any], tuple[np.ndarray, ...]]:
        """Each class's scores, and the skeletons of all classes in the mask and in the reference."""
        classes = {}
        skeletons = tuple(np.zeros(mask.shape, bool) for _ in range(2 * self.centrelines))
        for channel, name in enumerate(self.classes.names, 1):
            found, true = mask == channel, reference == channel
            classes[name] = known[name] | surface_distances(found, true, spacing)
            if self.centrelines:
                counts = []
                for pooled, own, other in zip(skeletons, (found, true), (true, found), strict=True):
                    line = skeleton(own)
                    pooled |= line
                    counts += [np.count_nonzero(line), np.count_nonzero(other[line])]
                classes[name]["cldice"] = plain(cldice(*counts))
        return classes, skeletons

    def _slice_counts(self, mask: np.ndarray, reference: np.ndarray, pixels: np.ndarray) -> dict[str, Any]:
        """Each slice's labelled pixels by class, background too: in the mask, in the reference and in both."""
        size, tables = self.classes.channels, []
        for found, true, labelled in zip(mask, reference, pixels, strict=True):
            some = (found | true) > 0
            table = np.bincount(found[some].astype(np.intp) * size + true[some], minlength=size**2)
            table[0] = labelled - table.sum()
            tables.append(table.reshape(size, size))
        pairs = np.array(tables)
        return {"found": pairs.sum(2).tolist(), "true": pairs.sum(1).tolist(), "both": pairs.diagonal(0, 1, 2).tolist()}


def _error_bins(values: np.ndarray, wrong: np.ndarray) -> list[list[int]]:
    """The bins of a measure that hold any voxel, their voxels, and their errors."""
    voxels, _, errors = binned(values, wrong, ERROR_BIN_WIDTH, LAST_ERROR_BIN).astype(np.int64)
    used = np.flatnonzero(voxels)
    return [used.tolist(), voxels[used].tolist(), errors[used].tolist()]
