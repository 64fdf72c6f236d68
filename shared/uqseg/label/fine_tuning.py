"""Fine-tuning the staged model on the submitted labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from monailabel.interfaces.datastore import DefaultLabelTag
from monailabel.interfaces.tasks.train import TrainTask

from ..data.classes import Classes, values_in
from ..data.formats import read_scan, write_nifti
from ..data.formats.itk import nrrd_fields
from ..errors import UqsegError, unwrapped
from ..files import digest
from ..options import check
from ..workflows import open_workflow
from .predictions import Predictions

_DEFAULTS = {"max_epochs": 10, "val_split": 0.2}
_ON_REQUEST = {"steps_per_epoch": "count", "batch_size": "count", "learning_rate": "positive", "seed": "whole"}


class FineTuning(TrainTask):
    """Runs the bundle's own training, as the stock app does, but reads which segment has which value."""

    def __init__(self, predictions: Predictions, device: Any) -> None:
        super().__init__("Fine-tune every member on the submitted labels")
        self.predictions = predictions
        self.device = device

    def config(self) -> dict[str, Any]:
        return dict(_DEFAULTS)

    def stats(self) -> dict[str, Any]:
        try:
            facts = self.predictions.model.provenance
        except UqsegError:  # It is being replaced, and every request asks for this.
            return {}
        return {
            "best_metric": facts.get("val_dice"),
            "epoch": facts.get("best_epoch"),
            "patients": facts.get("patients"),
        }

    def __call__(self, request: Mapping[str, Any], datastore: Any) -> dict[str, Any]:
        asked = _DEFAULTS | dict(request)
        check(count={"max_epochs": asked["max_epochs"]}, below_one={"val_split": asked["val_split"]})
        options = {name: asked[name] for name in _ON_REQUEST if name in asked}
        for name, value in options.items():
            check(**{_ON_REQUEST[name]: {name: value}})
        datastore.refresh()
        # By a hash, so that no one centre comes last and is all of validation.
        scans = sorted(datastore.get_labeled_images(), key=digest)
        if not scans:
            raise UqsegError("No label has been submitted. Submit one, and train again.")
        classes, tag = self.predictions.model.classes, DefaultLabelTag.FINAL
        with TemporaryDirectory() as scratch, unwrapped():
            items = []
            for scan in scans:
                segments = datastore.get_label_info(scan, tag).get("label_info")
                label = by_name(Path(datastore.get_label_uri(scan, tag)), segments, classes, Path(scratch))
                items.append({"image": Path(datastore.get_image_uri(scan)), "label": label})
            trained = len(items) - round(asked["val_split"] * len(items))
            options |= {"train#dataset#data": items[:trained], "validate#dataset#data": items[trained:]}
            options |= {"epochs": asked["max_epochs"], "device": self.device, "logging_file": False}
            open_workflow(self.predictions.root, "train", [], options).run()
        return self.stats()


def by_name(label: Path, segments: Sequence[Mapping[str, Any]] | None, classes: Classes, scratch: Path) -> Path:
    """The label with the model's values. A viewer numbers its segments in the order in which it lists them."""
    stored = read_scan(label, is_label=True)
    sent = {int(segment.get("idx", place)): str(segment["name"]) for place, segment in enumerate(segments or (), 1)}
    if not (names := _names_in_header(label) or sent):
        return label
    values = {name.casefold(): value for name, value in classes.by_name.items()}
    voxels, table = stored.voxels.astype(np.uint8), np.zeros(256, np.uint8)
    for value in values_in(voxels):
        if names.get(value, "").casefold() not in values:
            raise UqsegError(
                f"{label} has the segment {names.get(value, value)}, but the classes are {', '.join(classes.names)}. "
                "Remove or rename it, and submit the label again."
            )
        table[value] = values[names[value].casefold()]
    write_nifti(renumbered := scratch / f"{label.name}.nii.gz", table[voxels], stored.grid)
    return renumbered


def _names_in_header(label: Path) -> dict[int, str]:
    """In Slicer's own `.seg.nrrd`, a segment's value need not be its place."""
    header = nrrd_fields(label) if label.suffix == ".nrrd" else {}
    segments = [key.removesuffix("_LabelValue") for key in header if key.endswith("_LabelValue")]
    return {int(header[f"{segment}_LabelValue"]): header.get(f"{segment}_Name", "") for segment in segments}
