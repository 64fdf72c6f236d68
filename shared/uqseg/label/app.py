"""Our app for MONAI Label. `uqseg label` stages its folder."""

from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.first import First
from monailabel.tasks.activelearning.random import Random
from monailabel.utils.async_tasks.utils import tasks

from .. import __version__, process
from ..bundles import metadata_of
from ..configs import config_files
from ..files import read_json
from .fine_tuning import FineTuning
from .inference import Segmentation, Uncertainty
from .predictions import Predictions
from .ranking import SCORE, MostUncertain, UncertaintyScoring


class App(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        process.tune()
        self.bundle = conf["models"]
        root = Path(app_dir, "model", self.bundle)
        self.predictions = Predictions(root, Path(studies).resolve(), Path(app_dir, "results"))
        self.scorer = UncertaintyScoring(self.predictions)
        metadata = metadata_of(root)
        # Without `labels`, a viewer would offer the bands of uncertainty as classes to draw.
        labels = self.predictions.model.classes.names
        super().__init__(app_dir, studies, conf, metadata["name"], metadata["description"], __version__, labels)

    def init_infers(self) -> dict[str, Any]:
        return {
            self.bundle: Segmentation(self.predictions),
            f"{self.bundle}_uncertainty": Uncertainty(self.predictions),
        }

    def init_trainers(self) -> dict[str, Any]:
        (inference,) = config_files(self.predictions.root, "predict")
        return {self.bundle: FineTuning(self.predictions, read_json(inference)["device"])}

    def init_scoring_methods(self) -> dict[str, Any]:
        return {SCORE: self.scorer}

    def init_strategies(self) -> dict[str, Any]:
        return {"most_uncertain": MostUncertain(), "random": Random(), "first": First()}

    def async_scoring(self, method: str | None, params: Any = None) -> Any:
        """MONAI Label asks after every next sample, and each time would start a process."""
        busy = any(task["status"] in ("SUBMITTED", "RUNNING") for task in tasks("scoring"))
        return {} if busy or not self.scorer.pending(self.datastore()) else super().async_scoring(method, params)
