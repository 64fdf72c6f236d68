"""`uqseg predict`, from file to files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.data.formats import read_scan

from .bench import QUICK, Bench, size_in, size_of
from .measure import Command, in_turn
from .rows import Row
from .stock import MRA, OCT, WINDOW


def head_rows(bench: Bench) -> Iterator[Row]:
    cases = bench.cases("heads", bench.mode.head)
    yield from _with_and_without_skipping(bench, f"MRA head, {size_of(bench.mode.head)}", MRA, cases, target=5)


def volume_rows(bench: Bench) -> Iterator[Row]:
    cases = bench.cases("half_wet_eyes", bench.mode.volume)
    for method in ("mc_dropout", "tta"):
        bench.model(OCT, method)
        name = f"OCT volume, {size_of(bench.mode.volume)}, {method}, 30 samples"
        yield from _with_and_without_skipping(bench, name, OCT, cases, target=4, method=method)


def _with_and_without_skipping(
    bench: Bench, name: str, bundle: str, cases: Path, target: float, **options: Any
) -> Iterator[Row]:
    commands = {
        "default settings": bench.ours("predict", bundle, cases, "default", **options),
        "no skipping": bench.ours("predict", bundle, cases, "whole", skip_work=False, **options),
    }
    if bundle == MRA and bench.full:
        commands["--stretch 1.3"] = bench.ours("predict", bundle, cases, "stretched", stretch=1.3, **options)
    stock = bench.rival(bundle, cases, **options)
    *runs, rival = bench.time(*commands.values(), stock)
    for (how, command), run in zip(commands.items(), runs, strict=True):
        wanted = target if how == "default settings" else None
        floor: dict[str, Any] = {"floor_s": bench.floor(command)} if wanted else {}
        yield Row.timed(f"{name}, {how}", run, rival, wanted, **floor, **_agreement(command, stock))


def method_rows(bench: Bench) -> Iterator[Row]:
    """The other methods and backbones, with `small` networks. These are hardly trained, so nothing is skipped."""
    eye, head, samples = bench.cases("eyes", (512, 496, 16)), bench.cases("heads", (224, 128, 80)), 8
    oct_networks: dict[str, Any] = {"method": "ensemble", "members": 2}
    mra_networks: dict[str, Any] = {"method": "ensemble", "members": 3}
    plan: list[tuple[str, str, dict[str, Any]]] = [
        *((OCT, method, oct_networks) for method in ("baseline", "ensemble", "dropout_ensemble")),
        *((OCT, method, {"method": method}) for method in ("loss_attenuation", "error_prediction")),
        *((MRA, method, mra_networks) for method in ("baseline", "tta", "ensemble")),
        *((MRA, "efficient_ensemble", {"backbone": name}) for name in ("unet", "deepvesselnet", "half_unet")),
    ]
    for bundle, method, training in plan:
        backbone = training.get("backbone", "")
        options = {"model_dir": bench.trained(bundle, 2, preset="small", **training), "method": method}
        options["samples"] = samples
        cases, window = (head, {"window": ",".join(map(str, WINDOW))}) if bundle == MRA else (eye, {})
        command = bench.ours("predict", bundle, cases, "whole", skip_work=False, **options, **window)
        # Start-up would drown such short runs.
        commands = [replace(one, start_up=False) for one in (command, bench.rival(bundle, cases, **options))]
        ours, rival = in_turn(commands, QUICK.patience)
        name = f"{bundle} {method} {backbone}".strip()
        yield Row.timed(f"{name}, {size_in(cases)}, no skipping or start-up", ours, rival)


def _agreement(*commands: Command) -> dict[str, Any]:
    masks, maps = (
        [read_scan(command.options["output_dir"] / "scan0" / f"{name}.nii.gz").voxels for command in commands]
        for name in ("segmentation", "uncertainty")
    )
    sizes = sum(map(np.count_nonzero, masks))
    return {
        "mask_dice": 2 * np.count_nonzero((masks[0] == masks[1]) & (masks[0] > 0)) / sizes if sizes else 1,
        "mean_entropy_difference": float(np.abs(maps[0] - maps[1]).mean()),
    }
