"""A calibrated model's evaluation, part by part, for the checks that need more of a case than its summary."""

from collections.abc import Iterator
from typing import Any

from monai.data import Dataset

from uqseg import console, process
from uqseg.bundles import activate, find_bundle
from uqseg.configs import find_overlay
from uqseg.evaluator import ScanLoader
from uqseg.options import as_names
from uqseg.workflows import open_workflow


class Evaluation:
    def __init__(self, bundle: str, data: str, preset: Any = (), **options: Any) -> None:
        console.take_over()
        process.tune()
        root = find_bundle(bundle)
        activate(root)
        overlays = [find_overlay(root, name) for name in as_names(preset)]
        workflow = open_workflow(root, "evaluate", overlays, {"dataset_dir": data, "calibrated": True} | options)
        self.part = workflow.parser.get_parsed_content
        self.steps = self.part("postprocessing").transforms
        self.calibration = self.part("calibration_in_use")

    def scans(self, items: Any = None) -> Iterator[dict[str, Any]]:
        """Preprocessed; by default those that evaluation would take."""
        dataset = self.part("dataset") if items is None else Dataset(items, self.part("preprocessing"))
        for item in console.progress(ScanLoader(dataset), title="Scans", unit="scan"):
            if "error" in item:
                raise SystemExit(item["error"])
            yield item

    def measured(self, item: dict[str, Any]) -> dict[str, Any]:
        """With its mask, amounts and Dice."""
        output = item | {"pred": self.part("inferer")(item["image"][None], self.part("network"))[0]}
        for step in self.steps:
            if "metrics" not in output:
                output = step(output)
        return output
