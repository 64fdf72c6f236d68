"""What calibration, the regions and the case page cost."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from uqseg.calibration.judged import Judged
from uqseg.calibration.near import Near
from uqseg.calibration.scaling import fit_scaling
from uqseg.calibration.spool import labelled_voxels
from uqseg.results.regions import Regionsd
from uqseg.results.viewer import Viewer
from uqseg.sampling.accumulator import entropy

from .bench import Bench, size_in
from .held_out import Evaluation
from .measure import apart, timed
from .rows import Row
from .stock import MRA, OCT

_RIVAL_SLICES = 6


def rows(bench: Bench) -> Iterator[Row]:
    scans = {OCT: bench.cases("half_wet_eyes", bench.mode.volume), MRA: bench.cases("heads", bench.mode.head)}
    for bundle, cases in scans.items():
        run = apart(partial(_steps, bundle, cases, bench.model(bundle)))
        for step, (ours, reference, against) in run.result.items():
            yield Row(f"{step}, {bundle}, {size_in(cases)}", ours, reference, against=against)


def _steps(bundle: str, cases: Path, model: Path) -> dict[str, tuple[float, float, str]]:
    evaluation = Evaluation(bundle, str(cases), model_dir=model)
    (item,), calibration, network = evaluation.scans(), evaluation.calibration, evaluation.part("network")
    sampling, (estimate,) = timed(evaluation.part("inferer"), item["image"][None], network)
    logits, label = estimate.probabilities.clamp_min(1e-7).log(), item["regrid"].label_to_network(item["label"])
    describing, _ = timed(calibration.describe, item["image"], network)
    finding, near = timed(Near.of, estimate, calibration.reach)

    scaling, _ = timed(lambda: entropy(near.scaled(calibration.fit.scaling)))
    fitting, _ = timed(lambda: fit_scaling([labelled_voxels(item, near, item["label"])], keep_dice=True))

    output, seconds = item | {"pred": estimate}, {}
    for step in evaluation.steps[:-1]:
        seconds[type(step)], output = timed(step, output)
    viewer = partial(Viewer, output, evaluation.part("handlers#0#slicer")(output))
    paging, slices = timed(lambda: viewer().slices(8_000_000))
    added = describing + finding + scaling + seconds[Judged]
    return {
        "Applying a calibration": (added, sampling, "sampling the same scan"),
        "Fitting the scaling": (finding + fitting, timed(_fit_on_all, logits, label)[0], "L-BFGS on every voxel"),
        "The table of regions": (seconds[Regionsd], timed(_region_properties, output)[0], "scikit-image"),
        "A page's slices": (paging, timed(_plot, output)[0] * len(slices) / _RIVAL_SLICES, "Matplotlib, scaled up"),
    }


def _fit_on_all(logits: torch.Tensor, label: np.ndarray) -> None:
    free = torch.zeros(len(logits) + 1, 1, device=logits.device, requires_grad=True)
    optimizer = torch.optim.LBFGS([free], max_iter=10, line_search_fn="strong_wolfe")
    target = torch.from_numpy(label).to(logits.device).long().view(1, -1)

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy((logits.flatten(1) * free[0].exp() + free[1:])[None], target)
        value.backward()
        return value

    optimizer.step(loss)


def _region_properties(output: Any) -> None:
    """It does less than we do: it knows neither the samples nor what lies outside the mask."""
    from skimage.measure import label, regionprops_table

    regionprops_table(label(output["pred"]), output["maps"]["entropy"], ("area", "centroid", "intensity_mean"))


def _plot(output: Any) -> None:
    from matplotlib.figure import Figure

    with TemporaryDirectory() as folder:
        for index in np.linspace(0, output["pred"].shape[2] - 1, _RIVAL_SLICES).astype(int):
            for volume in (output["scan"].voxels, output["pred"], output["maps"]["entropy"]):
                figure = Figure((5.12, 5.12))
                figure.add_axes((0, 0, 1, 1), frameon=False).imshow(volume[:, :, index].T)
                figure.savefig(Path(folder, "slice.png"))
