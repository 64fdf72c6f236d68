"""Evaluating the entries that use one model. Each finished case is saved, so a later run goes on from there."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from monai.data import Dataset

from .. import __version__
from ..console import log, progress
from ..data import fingerprints
from ..errors import UqsegError
from ..evaluator import ScanLoader, attempt
from ..files import digest, read_json, write_json
from ..model import Model
from ..results.postprocess import without_reports
from ..results.summary import summarise
from ..sampling.accumulator import MEASURES, SPREAD_MEASURES
from ..sampling.methods import Method
from ..sampling.passes import Passes, Together
from .blocks import slug
from .cost import measure_cost
from .examples import ExampleView, example_pictures
from .plan import Entry, Workflows
from .result import Result


@dataclass
class _Job:
    entry: Entry
    parser: Any
    method: Method
    key: str
    folder: Path
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)

    def case_file(self, name: str) -> Path:
        return self.folder / "cases" / f"{name}.json"


class Scorer:
    """
    Args:
        example_view: from a postprocessed case to the view that all methods show.
    """

    def __init__(self, workflows: Workflows, folder: Path, example_view: ExampleView):
        self.workflows = workflows
        self.folder = folder
        self.example_view = example_view
        self.failed: dict[str, str] = {}

    def open(self, entry: Entry, **options: Any) -> Any:
        members = entry.members if entry.members > 1 else "all"
        return self.workflows.open("evaluate", method=entry.method, members=members, **options)

    def score(self, model: Model, entries: Sequence[Entry]) -> list[Result]:
        jobs = [self._job(entry, model) for entry in entries]
        part = jobs[0].parser.get_parsed_content
        items, keys = part("dataset#data"), {}
        cases = [item["case"] for item in items]
        for case, fingerprint in zip(cases, fingerprints.of_each(fingerprints.of_case, cases), strict=True):
            keys[case.name] = fingerprint
            for job in jobs:
                if saved := _saved(job.case_file(case.name), [job.key, keys[case.name]]):
                    job.cases[case.name] = saved["summary"]

        missing = [item for item in items if any(item["case"].name not in job.cases for job in jobs)]
        if missing:
            log.info(f"\nEvaluating {'; '.join(entry.name for entry in entries)}")
            for item in progress(ScanLoader(Dataset(missing, part("preprocessing"))), title="Evaluating", unit="scan"):
                name = item["case"].name
                waiting = [job for job in jobs if name not in job.cases]
                work = partial(self._score_case, item, keys[name], waiting, model, part)
                if error := attempt(item, work).get("error"):
                    self.failed[name] = error

        scored = [item for item in items if item["case"].name not in self.failed]
        if not scored:
            raise UqsegError(next(iter(self.failed.values())))
        return [self._result(job, model, scored, keys, part) for job in jobs]

    def _job(self, entry: Entry, model: Model) -> _Job:
        workflow = self.open(entry, model_dir=model.folder)
        key = digest([self.workflows.settings_key("evaluate", workflow), model.weights_sha256, __version__])
        method = workflow.parser.get_parsed_content("chosen_method")
        workflow.parser.get_parsed_content("inferer#measures")  # It refuses options that this method cannot serve.
        return _Job(entry, workflow.parser, method, key, self.folder / slug(entry.name))

    def _score_case(self, item: Mapping[str, Any], key: str, jobs: Sequence[_Job], model: Model, part: Any) -> Any:
        image = item["image"][None]
        inferer, measure = copy(part("inferer")), without_reports(part("postprocessing"))
        # Several methods' full-size results could fill a GPU.
        inferer.measures, inferer.follow, inferer.results_device = list(MEASURES), True, torch.device("cpu")
        # Each method skips other places, and that saves more than sharing would.
        for group in [[job] for job in jobs] if inferer.skipping else sharing_passes(jobs):
            methods: list[Any] = [job.method for job in group]
            inferer.method = Together(methods) if len(group) > 1 else methods[0]
            for job, estimate in zip(group, inferer(image, part("network")), strict=True):
                if job.method.samples == 1:
                    maps = {name: values for name, values in estimate.maps.items() if name not in SPREAD_MEASURES}
                    estimate = replace(estimate, maps=maps)
                output = measure({**item, "pred": estimate})
                name = item["case"].name
                job.cases[name] = summarise(output, model.classes) | {"curves": output["curves"]}
                pictures = example_pictures(self.example_view(output))
                saved = {"key": [job.key, key], "summary": job.cases[name], "pictures": pictures}
                write_json(job.case_file(name), saved, indent=None)
        return item

    def _result(self, job: _Job, model: Model, items: Sequence[Any], keys: Mapping[str, str], part: Any) -> Result:
        name, path = items[0]["case"].name, job.folder / "cost.json"
        key = [job.key, keys[name], str(part("device"))]
        if not (cost := _saved(path, key)):
            device, inferer = part("runtime").device, copy(part("inferer"))
            inferer.method, inferer.measures = job.method, ["entropy"]
            image = part("preprocessing")(items[0])["image"][None].to(device)
            cost = {"key": key, "case": name, **measure_cost(partial(inferer, image, part("network")), device)}
            cost["parameters"] = sum(values.numel() for values in part("network").parameters()) // model.members
            cost["layers"] = next((m.layers for m in part("network").modules() if hasattr(m, "draws_members")), None)
            write_json(path, cost)
        cases = [job.cases[item["case"].name] for item in items]
        return Result(job.entry, model, job.method.samples, cases, cost, job.case_file)


def sharing_passes(jobs: Sequence[Any]) -> list[list[Any]]:
    """The jobs in groups, such that a pass that several methods need is made once."""
    groups: list[list[Any]] = []
    for job in jobs:
        own = _passes(job.method)
        touched = [group for group in groups if any(own & _passes(other.method) for other in group)]
        groups = [group for group in groups if not any(group is other for other in touched)]
        groups.append([other for group in touched for other in group] + [job])
    return groups


def _passes(method: Method) -> set[Any]:
    return set(method.passes) if isinstance(method, Passes) else set()


def _saved(path: Path, key: Any) -> dict[str, Any] | None:
    try:
        saved = read_json(path)
    except UqsegError:
        return None  # Whatever is missing or damaged is made again.
    return saved if saved.get("key") == key else None
