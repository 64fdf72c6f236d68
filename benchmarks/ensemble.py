"""The efficient ensemble alone, on the same windows and members as the rival."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uqseg import process
from uqseg.bundles import activate, find_bundle
from uqseg.model import open_model
from uqseg.workflows import open_workflow

from .bench import Bench, size_of
from .floor import clock, operations
from .measure import apart
from .rows import Row
from .stock import DEVICE, MRA, WINDOW, stock_network, vessel_samples

_MEMBERS = 20
_TWO_WINDOWS = (224, 128, 80)
_TOLERANCE = 1e-4


def rows(bench: Bench) -> Iterator[Row]:
    yield _row(bench, "same windows and members", balanced=True, target=3)
    if bench.full:
        yield _row(bench, "the same, drawn independently", balanced=False, target=None)
    if DEVICE == "cuda":
        scan = bench.cases("heads", bench.mode.head).with_name("scan0.nii.gz")
        (run,) = bench.time(partial(_sample, scan, bench.model(MRA), True, "ours", skip_work=True))
        yield Row(
            f"Network time, {size_of(bench.mode.head)}", run.seconds, 0.4, against="the limit on an H100", target=1
        )


def _row(bench: Bench, how: str, balanced: bool, target: float | None) -> Row:
    scan = bench.cases("heads", _TWO_WINDOWS).with_name("scan0.nii.gz")
    job = partial(_sample, scan, bench.model(MRA), balanced)
    ours, rival = bench.time(partial(job, "ours"), partial(job, "rival"))
    pair = [apart(partial(job, side, amp=False)) for side in ("ours", "rival")] if DEVICE == "cuda" else [ours, rival]
    difference = float(np.abs(pair[0].result["maps"] - pair[1].result["maps"]).max())
    if difference > _TOLERANCE:
        raise SystemExit(f"The ensemble's mean or variance differs from the rival's by {difference:.2g}.")
    floor = apart(partial(operations, partial(job, "ours"))).result / bench.rate
    name = f"Efficient ensemble, {_MEMBERS} members, {how}, {size_of(_TWO_WINDOWS)}"
    return Row.timed(name, ours, rival, target, floor_s=floor, largest_difference=difference)


@torch.no_grad()
def _sample(
    scan: Path, model: Path, balanced: bool, side: str, amp: bool = True, skip_work: bool = False
) -> dict[str, Any]:
    root = find_bundle(MRA)
    activate(root)
    options = {"model_dir": model, "samples": _MEMBERS, "measures": "variance", "skip_work": skip_work, "amp": amp}
    part = open_workflow(root, "predict", [], options | {"balanced": balanced}).parser.get_parsed_content
    image = part("preprocessing")({"image": scan})["image"][None].to(DEVICE)
    torch.backends.cudnn.allow_tf32 = amp
    if side == "ours":
        process.tune()
        work = partial(_ours, part("inferer"), image, part("network"))
    else:
        work = partial(_rival, image, stock_network(open_model(model, MRA)), amp, balanced)
    if DEVICE == "cuda":
        work()  # Loads the kernels.
    started = clock(DEVICE)
    maps = work()
    return {"seconds": clock(DEVICE) - started, "maps": maps.cpu().numpy()}


def _ours(inferer: Any, image: Tensor, network: Any) -> Tensor:
    (estimate,) = inferer(image, network)
    return torch.stack([estimate.probabilities[1], estimate.maps["variance"]])


def _rival(image: Tensor, network: Any, amp: bool, balanced: bool) -> Tensor:
    # MONAI clamps its Gaussian at a thousandth, which gives a window's worst voxels an equal say near the scan's faces.
    x, y, z = (torch.exp(-0.5 * ((torch.arange(side) - (side - 1) / 2) / (side / 8)) ** 2) for side in WINDOW)
    weights = (x[:, None, None] * y[:, None] * z).to(DEVICE)
    stack = vessel_samples(image, network, "efficient_ensemble", _MEMBERS, amp=amp, balanced=balanced, weights=weights)
    return torch.cat([stack.mean(0), stack.var(0, correction=0)])
