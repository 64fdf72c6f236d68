"""What the default skipping changes, against the full computation, on labelled scans.

    python -m benchmarks.skipping BUNDLE DATA --model_dir MODEL [--KEY VALUE ...]

Options go to `uqseg evaluate`. `--control '{seed: 1}'` adds the full computation with those options changed, which
shows what chance does. Cases that an earlier run finished are not run again, so `seconds` may be short.
"""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import fire
import nibabel as nib
import numpy as np
from scipy import ndimage, stats

from uqseg import process
from uqseg.files import read_json
from uqseg.results.scores import mean_of
from uqseg.workflows import run_workflow

_SEEN = 0.1  # A piece that keeps this probability was sampled, and only fell on the other side of the threshold.


def compare(bundle: str, data: Any, output_dir: Any = "runs/skipping", control: Any = None, **options: Any) -> None:
    process.tune()
    runs: dict[str, dict[str, Any]] = {"full": {"skip_work": False}, "skipping": {"skip_work": True}}
    if control:
        runs["control"] = {"skip_work": False, **control}
    lines = []
    for name, own in runs.items():
        out, started = Path(output_dir, name), time.perf_counter()
        run_workflow("evaluate", bundle, data, output_dir=out, probabilities=True, measures="variance", **options | own)
        figures = {"seconds": time.perf_counter() - started} | differences(Path(output_dir, "full"), out, bundle)
        lines.append(f"{name}: " + ", ".join(f"{figure} {value:.4g}" for figure, value in figures.items()))
    print(*lines, sep="\n")


def differences(full: Path, other: Path, bundle: str) -> dict[str, Any]:
    """Pieces are the masks' connected parts: in 3D for vessels, and in each B-scan for fluid."""
    cases = read_json(other / "metrics.json")["per_case"]
    scores = [
        [read_json(out / case / "summary.json")["uncertainty"]["score"] for case in cases] for out in (full, other)
    ]
    pieces: Counter[str] = Counter()
    for case in cases:
        masks = [np.atleast_3d(_voxels(out / case / "segmentation.nii.gz")) > 0 for out in (full, other)]
        foreground = 1 - _voxels(other / case / "probabilities.nii.gz")[..., 0].reshape(masks[0].shape)
        touching = np.ones((3, 3, 3)) * ([0, 1, 0] if bundle == "retouch_uq" else 1)
        (first, count), (second, other_count) = (ndimage.label(mask, touching) for mask in masks)
        pieces.update(
            {
                "pieces": count,
                "dropped": count - _reached(first, masks[1]),
                "gained": other_count - _reached(second, masks[0]),
                "unseen": count - _reached(first, foreground >= _SEEN),
            }
        )
    sensitivities = (scores["sensitivity"] for case in cases.values() for scores in case["classes"].values())
    return {
        "Dice": mean_of(case["dice"] for case in cases.values()),
        "sensitivity": mean_of(sensitivities),
        "AUROC": mean_of(case["error_detection"].get("entropy", {}).get("auroc") for case in cases.values()),
        "variance's AUROC": mean_of(
            case["error_detection"].get("variance", {}).get("auroc") for case in cases.values()
        ),
        "Spearman": stats.spearmanr(*scores).statistic,
        **pieces,
    }


def _voxels(path: Path) -> np.ndarray:
    image: Any = nib.load(path)
    return np.asarray(image.dataobj)


def _reached(pieces: np.ndarray, region: np.ndarray) -> int:
    return int(np.count_nonzero(np.unique(pieces[region])))


if __name__ == "__main__":
    fire.Fire(compare)
