"""The out-of-distribution flag, beside the same test on intensity histograms. Both see the preprocessed scans.

    python -m benchmarks.shift BUNDLE DATA --model_dir MODEL [--scans PATH] [--blur 3,4] [--noise 0.15] [--foreign A,B]

DATA is what MODEL was trained and calibrated on. Its test scans, or those of `scans`, are shifted if training lacked
their vendor or centre, and otherwise ordinary.
Each `blur`, in pixels, and each `noise`, as a share of the range, spoils those.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import fire
import numpy as np
from scipy.ndimage import gaussian_filter

from uqseg.calibration.novelty import Novelty
from uqseg.calibration.patients import Patients
from uqseg.data.cases import as_items
from uqseg.data.discovery import find_cases
from uqseg.evaluation.pooling import is_unseen
from uqseg.evaluation.ranking import Ranking
from uqseg.files import as_path
from uqseg.options import as_names

from .held_out import Evaluation

_EDGES = np.linspace(-0.1, 1.3, 33)
_ORDINARY = "ordinary"


def main(
    bundle: str, data: str, scans: str = "", blur: Any = (), noise: Any = (), foreign: Any = (), **options: Any
) -> None:
    evaluation = Evaluation(bundle, scans or data, **options)
    model, network = evaluation.part("model"), evaluation.part("network")
    patients = Patients(find_cases(data, evaluation.part("dataset#data#cases#layout")), model.splits_file)
    train, val, calibration = (
        [(item["case"].person, _histogram(item)) for item in evaluation.scans(patients.items(split))]
        for split in ("train", "val", "calibration")
    )
    ours, rival = evaluation.calibration.fit.novelty, Novelty.fit(train + val, calibration)
    assert rival is not None
    found: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for kind, item in _scans(evaluation, as_names(blur), as_names(noise), as_names(foreign)):
        dice = evaluation.measured(item)["metrics"]["dice"] if "label" in item else None
        features = evaluation.calibration.describe(item["image"], network)
        found[kind].append(
            (np.nan if dice is None else dice, ours.distance(features), rival.distance(_histogram(item)))
        )

    ordinary = np.array(found[_ORDINARY])
    for kind, rows in found.items():
        table, cells = np.array(rows), [f"{kind:24} {len(rows):3} scans"]
        cells += [f"Dice {np.nanmean(table[:, 0]):.3f}"] if np.isfinite(table[:, 0]).any() else []
        for column, (name, novelty) in enumerate({"features": ours, "histogram": rival}.items(), 1):
            shifted = np.arange(len(ordinary) + len(table)) >= len(ordinary)
            auroc = Ranking(np.append(ordinary[:, column], table[:, column])).detection(shifted, ~shifted)["auroc"]
            cells.append(f"{name}: AUROC {auroc:.3f}, {(table[:, column] > novelty.threshold).sum()} flagged")
        print("  ".join(cells))


def _scans(
    evaluation: Evaluation, blurs: list[str], noises: list[str], foreign: list[str]
) -> Iterator[tuple[str, Any]]:
    prepare, generator = evaluation.part("prepare"), np.random.default_rng(0)

    def spoilt(item: Any, voxels: np.ndarray) -> Any:
        image = prepare.scale(item["regrid"].image_to_network(voxels))[None]
        return item | {"scan": replace(item["scan"], voxels=voxels), "image": image}

    for item in evaluation.scans():
        if is_unseen(item["case"].group, evaluation.part("model").trained_groups):
            yield item["case"].group, item
            continue
        yield _ORDINARY, item
        voxels = item["scan"].voxels.astype(np.float32)
        within_slices = np.arange(3) != item["scan"].grid.slice_axis
        for sigma in blurs:
            yield f"blur {sigma}", spoilt(item, gaussian_filter(voxels, float(sigma) * within_slices))
        for share in noises:
            noisy = voxels + generator.normal(0, float(share) * np.ptp(voxels), voxels.shape)
            yield f"noise {share}", spoilt(item, noisy.clip(voxels.min(), voxels.max()))
    for path in map(as_path, foreign):
        for item in as_items(find_cases(path, layout=evaluation.part("dataset#data#cases#layout"))):
            yield "/".join(path.parts[-2:]), prepare({"image": item["image"], "case": item["case"]})


def _histogram(item: Any) -> np.ndarray:
    """Of up to eight slabs, as the features are of up to eight pieces. Roots even out the bins' noise."""
    image = item["image"][0].numpy().clip(_EDGES[0], _EDGES[-1])
    return np.sqrt([np.histogram(slab, _EDGES)[0] / slab.size for slab in np.array_split(image, min(len(image), 8))])


if __name__ == "__main__":
    fire.Fire(main)
