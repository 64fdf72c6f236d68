"""`uqseg calibrate`: from held-out patients to a fit, saved with the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from monai.data import Dataset
from torch import nn

from ..console import counted, log, progress
from ..data.cases import Case, as_items
from ..errors import UnknownKindError, UqsegError
from ..evaluator import ScanLoader
from ..files import check_writable
from ..model import Model
from ..process import release_memory
from ..results.postprocess import without_reports
from ..runtime import Runtime
from .conformal import patients_needed
from .folds import Folds
from .held_out import HeldOut
from .in_use import Calibration
from .intervals import Intervals
from .judged import too_few_patients
from .near import Near
from .novelty import LEAST_PATIENTS, Described, Novelty
from .patients import Patients
from .quality import Quality
from .record import Fit, read_fits, write_fits
from .scaling import Voxels, fit_scaling
from .spool import labelled_voxels, put_aside, take_up
from .threshold import NO_CORRECTION, best_threshold, dice_by_threshold

_MOST_TRAINING_SCANS = 200  # More add nothing to the Gaussian of their features.

Item = dict[str, Any]


@dataclass
class Fitter:
    """`val` and the folds' held-out cases choose the scaling and every threshold. `calibration` sets only quantiles.

    Args:
        corrects: the bundle can correct its masks by their variance.
        level: only for the closing message, since prediction may choose any.
        again: replace a fit that has these conditions.
    """

    model: Model
    cases: Sequence[Case]
    calibration: Calibration
    preprocessing: Callable[[Item], Item]
    network: nn.Module
    inferer: Any
    postprocessing: Any
    folds: Folds
    network_class: Any
    runtime: Runtime
    level: float
    corrects: bool = False
    again: bool = True

    def run(self) -> None:
        self.inferer.method.check(self.network)
        check_writable(self.model.folder, "--model_dir")
        conditions, earlier = self.calibration.conditions(), read_fits(self.model.folder)
        if "calibrated_mask" not in conditions:
            raise UqsegError("Calibration needs the bundle's own postprocessing. Add steps to its transforms instead.")
        same = [fit for fit in earlier if fit.conditions == conditions]
        if not self.again and any(fit.patients["folds"] or not self.folds.count for fit in same):
            return
        patients = Patients(self.cases, self.model.splits_file)
        with TemporaryDirectory(prefix="uqseg") as spool:
            fit = self._fit(conditions, patients, Path(spool))
        patients.save()
        write_fits(self.model.folder, [fit, *(other for other in earlier if other not in same)])
        self._report(fit)

    def _fit(self, conditions: dict[str, Any], patients: Patients, spool: Path) -> Fit:
        items: list[Item] = []
        voxels: list[Voxels] = []
        known: list[Described] = []
        for network, chosen in self._held_out_sets(patients):
            for source, item in self._read(chosen, "Sampling held-out scans"):
                (estimate,) = self.inferer(item["image"][None], network)
                near = Near.of(estimate, self.calibration.reach)
                put_aside(spool / str(len(items)), estimate, near)
                channels = self.model.classes.to_channels(item["label"], item["label_path"])
                voxels.append(labelled_voxels(item, near, channels))
                items.append(source)
                known += [self._described(item)] if item["case"].split == "val" else []
                del estimate
                release_memory()
        if not items:
            raise UqsegError("No validation scan is of a kind that the model was trained on. Add one.")
        self.calibration.fit = Fit(conditions, fit_scaling(voxels, keep_dice=conditions["calibrated_mask"]))
        tuning = self._tune(items, spool)

        held, described = [], []
        measure = without_reports(self.postprocessing)
        for _, item in self._read(patients.items("calibration"), "Sampling calibration scans"):
            output = measure(item | {"pred": self.inferer(item["image"][None], self.network)[0]})
            held.append(HeldOut.of(output, item["case"].person))
            described.append(self._described(item))
            del output
            release_memory()
        training = patients.items("train")
        training = training[:: -(-len(training) // _MOST_TRAINING_SCANS) or 1]
        known += [self._described(item) for _, item in self._read(training, "Describing training scans")]

        val, folded = (
            [case for case, item in zip(tuning, items, strict=True) if item["case"].split == split]
            for split in ("val", "train")
        )
        steps = {"val": val, "calibration": held, "folds": folded}
        return replace(
            self.calibration.fit,
            quality=Quality.fit(tuning),
            intervals=Intervals.fit(tuning, held, folded),
            novelty=Novelty.fit(known, described),
            patients={step: len({case.patient for case in cases}) for step, cases in steps.items()},
            simulated=any(case.simulated for case in (*tuning, *held)),
        )

    def _held_out_sets(self, patients: Patients) -> Iterator[tuple[nn.Module, list[Item]]]:
        for model, cases in self.folds.trained(self.model, patients):
            yield self.runtime.place(model.load_network(self.network_class)), as_items(cases)
        yield self.network, patients.items("val")

    def _tune(self, items: Sequence[Item], spool: Path) -> list[HeldOut]:
        """Choose the variance threshold, and give the cases as they come out in the end."""
        fit, measure = self.calibration.fit, without_reports(self.postprocessing)
        assert fit is not None
        choosing = self.corrects and self.inferer.method.samples > 1 and fit.variance_threshold is None
        cases, curves = [], []
        for index, (_, item) in enumerate(self._read(items, "Measuring held-out scans")):
            output = measure(item | {"pred": take_up(spool / str(index), item["image"].shape[1:])})
            cases.append(HeldOut.of(output, item["case"].person))
            curves += [dice_by_threshold(output)] if choosing else []
        if choosing:
            self.calibration.fit = replace(fit, variance_threshold=best_threshold(curves))
            if self.calibration.fit.variance_threshold != NO_CORRECTION:
                return self._tune(items, spool)
        return cases

    def _read(self, items: Sequence[Item], title: str) -> Iterator[tuple[Item, Item]]:
        if not items:
            return
        loader = ScanLoader(Dataset(list(items), self.preprocessing))
        for source, item in zip(items, progress(loader, title=title, unit="scan", leave=False), strict=True):
            if item.get("error_type") is UnknownKindError:  # Prediction refuses such scans, so nothing rests on them.
                log.warning(f"Calibrating without one scan: {item['error']}")
            elif "error" in item:
                raise UqsegError(item["error"])
            else:
                yield source, item

    def _described(self, item: Item) -> tuple[str, np.ndarray]:
        return item["case"].person, self.calibration.describe(item["image"], self.network)

    def _report(self, fit: Fit) -> None:
        assert fit.intervals is not None
        pairs = zip(self.model.classes.names, fit.scaling.bias, strict=True)
        log.info(
            f"Calibrated {fit.conditions['method']} with {counted(fit.conditions['samples'], 'sample')}: temperature "
            f"{fit.scaling.temperature:.2f}, bias {', '.join(f'{bias:+.2f} for {name}' for name, bias in pairs)}."
        )
        if fit.variance_threshold == NO_CORRECTION:
            log.info("No variance threshold raises the held-out scans' Dice.")
        elif fit.variance_threshold is not None:
            log.info(f"A variance threshold of {fit.variance_threshold:.2g} gives the held-out scans their best Dice.")
        needed, own = patients_needed(self.level), len(fit.intervals.scores[0].overall)
        if fit.intervals.patients < needed:
            log.info(too_few_patients(fit.intervals.patients, self.level))
        else:
            count, how = (own, "") if own >= needed else (fit.intervals.patients, ", by folds, and are approximate")
            log.info(f"Intervals rest on {counted(count, 'patient')}{how}.")
        if fit.novelty is None:
            log.info(f"The out-of-distribution flag needs {LEAST_PATIENTS} training and validation patients.")
