"""One benchmark run: its sizes, and the scans and models that it makes and keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from uqseg.calibration.record import read_fits
from uqseg.files import digest
from uqseg.model import open_model

from .floor import best_rate, operations
from .measure import Command, Job, Run, apart, in_turn
from .simulate import write_cases
from .stock import DEVICE, MRA, OCT

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Mode:
    """
    Attributes:
        start_up: whether the commands' times include starting Python and loading MONAI.
        patience: work that takes more seconds than this is timed once, and other work three times.
        mra_steps, oct_steps: of training. What is skipped depends on the weights, and untrained ones skip nothing.
    """

    name: str
    start_up: bool
    patience: float
    head: Shape
    volume: Shape
    mra_steps: int
    oct_steps: int


QUICK = Mode("quick", False, 8, (224, 224, 100), (512, 496, 6), mra_steps=70, oct_steps=800)
FULL = Mode("full", True, 40, (512, 512, 100), (512, 496, 49), mra_steps=800, oct_steps=1000)
MODES = {mode.name: mode for mode in (QUICK, FULL)}
_ON_A_GPU: dict[str, Any] = {"start_up": False, "head": FULL.head, "volume": (512, 512, 128), "oct_steps": 1200}
# Stage 2 changes the weights and not the work, and the heads that are timed have IXI's voxels.
BRIEF_MRA = {"stages": 1, "val_samples": 1, "val_share": 0.05, "test_share": 0, "voxel_size": "0.47,0.47,0.8"}
_ANY_SKULL = {"skull": "present"}  # The timed heads have theirs, and so few training scans may all lack it.
BRIEF_MRA |= _ANY_SKULL
_PAPER_NETWORK = {"widths": "64,128,256,512,1024", "dropout": 0.2}


class Bench:
    def __init__(self, folder: Path, mode: Mode) -> None:
        self.folder = folder
        self.full = mode is FULL
        self.mode = replace(mode, mra_steps=FULL.mra_steps, **_ON_A_GPU) if DEVICE == "cuda" else mode

    def cases(self, kind: str, shape: Sequence[int], splits: Sequence[str] = ("test",)) -> Path:
        path = self.folder / "scans" / f"{kind}_{size_of(shape)}_{len(splits)}" / "cases.csv"
        if not path.exists():
            apart(partial(write_cases, path, kind, shape, splits))
        return path

    def training_cases(self, bundle: str) -> Path:
        if bundle == OCT:
            return self.cases("eyes", (256, 256, 12), ["train"] * 15 + ["val"])
        scans, shape = (16, (224, 224, 100)) if self.full else (4, (160, 160, 100))
        folder = self.folder / "scans" / f"centres_{size_of(shape)}_{scans}"
        if not folder.exists():
            options = {"scans": scans, "shape": ",".join(map(str, shape)), "seed": 2027, "unlabelled": 0}
            apart(Command("uqseg", ["simulate", MRA, folder], options))
        return folder

    def trained(self, bundle: str, steps: int, **options: Any) -> Path:
        options = {"epochs": 2, "steps_per_epoch": steps // 2, "val_interval": 2, "calibrate": False} | options
        if bundle == MRA:
            options |= BRIEF_MRA
        folder = self.folder / "models" / f"{bundle}_{digest([options, self.full])[:8]}"
        if not (folder / "model.json").exists():
            print(f"(Training {bundle} for {steps} steps)", flush=True)
            apart(Command("uqseg", ["train", bundle, self.training_cases(bundle)], options | {"model_dir": folder}))
        return folder

    def model(self, bundle: str, method: str | None = None) -> Path:
        """Calibrated, as training leaves a model, for its own method or for another."""
        folder = self._uncalibrated(bundle)
        wanted = method or open_model(folder, bundle).method
        if all(fit.conditions["method"] != wanted for fit in read_fits(folder)):
            print(f"(Calibrating {bundle} for {wanted})", flush=True)
            options = {"model_dir": folder, "method": wanted} | (_ANY_SKULL if bundle == MRA else {})
            apart(Command("uqseg", ["calibrate", bundle, self.training_cases(bundle)], options))
        return folder

    def _uncalibrated(self, bundle: str) -> Path:
        """MRA's default network; and OCT's `small` one, or on a GPU the paper's."""
        if bundle == MRA:
            return self.trained(MRA, self.mode.mra_steps, batch_size=1, learning_rate=0.02)
        sizes: dict[str, Any] = _PAPER_NETWORK if DEVICE == "cuda" else {"preset": "small"}
        if DEVICE == "cpu" and not self.full:
            sizes |= {"batch_size": 4, "patch_size": "96,96"}
        return self.trained(OCT, self.mode.oct_steps, **sizes)

    def ours(self, verb: str, bundle: str, cases: Path, out: str, **options: Any) -> Command:
        options = self._options(bundle, out, options) | {"overwrite": True}
        return Command("uqseg", [verb, bundle, cases], options, self.mode.start_up)

    def rival(self, bundle: str, cases: Path, **options: Any) -> Command:
        return Command("benchmarks.stock", [bundle, cases], self._options(bundle, "stock", options), self.mode.start_up)

    def _options(self, bundle: str, out: str, options: Mapping[str, Any]) -> dict[str, Any]:
        model = options.get("model_dir") or self.model(bundle)
        return {**options, "model_dir": model, "output_dir": self.folder / "out" / out}

    def time(self, *jobs: Job) -> list[Run]:
        return in_turn(jobs, self.mode.patience)

    @cached_property
    def rate(self) -> float:
        return apart(partial(best_rate, DEVICE)).result

    def floor(self, command: Command) -> float:
        """The seconds that a command's arithmetic alone would take. It runs once more to be counted."""
        return apart(partial(operations, replace(command, start_up=False))).result / self.rate


def size_of(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def size_in(cases: Path) -> str:
    return cases.parent.name.split("_")[-2]
