"""Models that are trained like a saved one but each without some of its patients, who are then held out."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..configs import config_files, is_literal, presets_of, refuse_unknown
from ..console import log
from ..data.cases import Case
from ..data.splits import interleaved
from ..errors import UqsegError
from ..files import digest
from ..model import FOLDS, Model, open_model
from ..workflows import open_workflow
from .patients import Patients


class Folds:
    """
    Args:
        count: 0 for none.
        overlays: the user's own, which a model's record only knows by a hash.
        options: more for training, which say how and where it runs.
    """

    def __init__(self, count: int, bundle_root: Any, overlays: Sequence[Path], options: dict[str, Any]) -> None:
        self.count = count
        self.root = Path(bundle_root)
        self.overlays = overlays
        self.options = options

    def trained(self, model: Model, patients: Patients) -> Iterator[tuple[Model, list[Case]]]:
        """Each fold's model with its held-out cases. A model is kept, and a broken run of it goes on."""
        if not self.count:
            return
        overlays, options = self._recipe(model)
        people = self._to_hold_out(patients)
        folder = model.folder / FOLDS / digest([model.weights_sha256, people, self.count])[:8]
        for fold in range(self.count):
            log.info(f"\nFold {fold + 1} of {self.count}")
            held, place = set(people[fold :: self.count]), folder / str(fold + 1)
            cases = [case for case in (*patients.of("train"), *patients.of("val")) if case.person not in held]
            own = {"splits#cases": cases, "model_dir": place, "output_dir": place}
            open_workflow(self.root, "train", overlays, options | own).run()
            yield open_model(place, model.bundle), [case for case in patients.of("train") if case.person in held]

    def _recipe(self, model: Model) -> tuple[list[Path], dict[str, Any]]:
        recipe = model.provenance.get("recipe")
        if not recipe:
            raise UqsegError(
                f"--folds repeats the training, which {model.folder} has no record of. Train again with it."
            )
        if model.provenance["settings"].get("base_sha256"):
            raise UqsegError("--folds cannot hold patients out of a frozen network. Calibrate on new patients.")
        options = recipe["options"] | {f"prepare#{name}": value for name, value in model.preprocessing.items()}
        options["steps_per_epoch"], options["epochs"] = (model.provenance[key] for key in ("steps_per_epoch", "epochs"))
        # A model's folder may come from anyone, and MONAI would run config syntax.
        names = [*recipe["options"], *model.preprocessing]
        if not is_literal([options, recipe]) or not all(re.fullmatch(r"[a-z]\w*", name) for name in names):
            raise UqsegError(f"The record in {model.folder} holds config syntax, where training writes only values.")
        refuse_unknown(options, config_files(self.root, "train"))
        presets = [path for name in recipe["presets"] if (path := presets_of(self.root).get(name))]
        fixed = {
            "keep_given_splits": True,
            "train_groups": [],
            "resume": True,
            "distributed": False,
            "calibrate": False,
        }
        fixed |= {"folds": 0, "classes": model.classes, "expected_recipe": recipe, "dataset_dir": model.folder}
        overlays = [*presets, *(path for path in self.overlays if path.resolve() not in map(Path.resolve, presets))]
        return overlays, options | self.options | fixed | {"bundle_root": self.root}

    def _to_hold_out(self, patients: Patients) -> list[str]:
        entries, present = [*patients.record["train"], *patients.record["val"]], set(patients.hashes)
        if lacking := [entry for entry in entries if "from" not in entry and entry["sha256"] not in present]:
            raise UqsegError(
                f"--folds repeats the training, but the data lack its {lacking[0]['case']}. Give them all."
            )
        # What the model that was fine-tuned had seen, no fold can unlearn.
        own = {entry["sha256"] for entry in patients.record["train"] if "from" not in entry}
        pairs = zip(patients.cases, patients.hashes, strict=True)
        people = interleaved({case.person: case.group for case, sha256 in pairs if sha256 in own}, seed=0)
        if len(people) < self.count:
            raise UqsegError(f"--folds is {self.count}, but only {len(people)} patients can be held out. Lower it.")
        return people
