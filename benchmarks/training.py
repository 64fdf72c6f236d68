"""A training step with its loading, augmentation and handlers, against the network's step alone."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from ignite.engine import Events
from torch import nn

from uqseg import process
from uqseg.bundles import find_bundle
from uqseg.configs import find_overlay
from uqseg.dropout import Dropout
from uqseg.workflows import open_workflow

from .bench import BRIEF_MRA, Bench
from .floor import clock
from .measure import apart
from .rows import Row
from .stock import DEVICE, MRA, OCT


def rows(bench: Bench) -> Iterator[Row]:
    plan = [(OCT, "small", 12 if bench.full else 4), (MRA, "small", 100 if bench.full else 30)]
    if DEVICE == "cuda":
        plan += [(bundle, "default", 20) for bundle in (OCT, MRA)]
    for bundle, preset, steps in plan:
        times = apart(partial(_steps, bundle, bench.training_cases(bundle), preset, steps)).result
        name = f"Training step, {bundle} {preset}"
        yield Row(name, times["whole"], times["bare"], against="the bare network step", target=1 / 1.25)
        yield Row(f"{name}, against torch's layers", times["whole"], times["stock"], against="their bare step")


def _steps(bundle: str, cases: Path, preset: str, steps: int) -> dict[str, float]:
    """Median seconds a step. After each epoch of real training, two other networks take as many bare steps."""
    process.tune()
    root = find_bundle(bundle)
    options: dict[str, Any] = {"dataset_dir": cases, "epochs": 4, "val_interval": 4, "steps_per_epoch": steps}
    options["calibrate"] = False
    options |= BRIEF_MRA | {"voxel_size": "native"} if bundle == MRA else {}
    times: dict[str, list[float]] = {"whole": [], "bare": [], "stock": []}
    with TemporaryDirectory() as folder:
        overlays = [] if preset == "default" else [find_overlay(root, preset)]
        workflow = open_workflow(root, "train", overlays, options | {"model_dir": folder})
        workflow.parser.get_parsed_content("training#0")
        trainer = workflow.parser.get_parsed_content("train#trainer")
        stock = type(trainer.network)(**trainer.network.architecture).to(DEVICE)
        for layer in stock.modules():
            if isinstance(layer, Dropout):
                layer.__class__ = nn.Dropout  # type: ignore[assignment]
        others = {"bare": _BareStep(deepcopy(trainer.network), trainer), "stock": _BareStep(stock, trainer)}

        @trainer.on(Events.EPOCH_STARTED)
        def start() -> None:
            times["whole"].append(clock(DEVICE))

        @trainer.on(Events.ITERATION_COMPLETED(every=steps))
        def take_turns() -> None:
            times["whole"][-1] = clock(DEVICE) - times["whole"][-1]
            for name, step in others.items():
                started = clock(DEVICE)
                for _ in range(steps):
                    step(trainer.state.output["image"], trainer.state.output["label"])
                times[name].append(clock(DEVICE) - started)

        workflow.run()
    return {name: median(epochs[1:]) / steps for name, epochs in times.items()}


class _BareStep:
    def __init__(self, network: nn.Module, trainer: Any) -> None:
        self.network = network.train()
        self.loss = trainer.loss_function
        self.optimizer = type(trainer.optimizer)(network.parameters(), lr=1e-4)
        self.scaler = torch.GradScaler(DEVICE, enabled=DEVICE == "cuda")

    def __call__(self, image: torch.Tensor, label: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        with torch.autocast(DEVICE, enabled=DEVICE == "cuda"):
            loss = self.loss(self.network(image), label)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
