"""The handler that writes a run's results."""

from collections import Counter, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from operator import itemgetter
from typing import Any

from ignite.engine import Engine, Events

from .. import __version__, parallel
from ..console import counted, log, progress
from ..data.cases import Case
from ..data.fingerprints import of_case
from ..data.preprocess import ReadLabeld
from ..errors import UqsegError
from ..files import as_path, digest, digest_of_parts
from ..model import Model
from ..network import weights_hash
from ..options import as_flag
from ..privacy import masked
from ..sampling.methods import Method
from .case_files import SIMULATED_NOTE, case_files, check_inputs_are_safe, remove_case_files, write_case_files
from .finished import finished_summary, mark_finished
from .pictures import Views
from .run_files import check_output_folder, write_run_files
from .summary import summarise
from .viewer import Slicer

_CASES_WRITTEN_AT_ONCE = 2


class ResultWriter:
    """Writes each case in a thread while the network goes on, then the run's tables and index page.

    Once all else is written, it raises if any case failed.

    Args:
        settings: the options to note in each summary.
        dicom: also write a DICOM-SEG and a parametric map.
        overwrite: run even the cases that an earlier run finished with the same scan, weights and settings.
    """

    def __init__(
        self,
        output_dir: Any,
        *,
        model: Model,
        method: Method,
        views: Views,
        settings: Mapping[str, Any],
        slicer: Slicer | None = None,
        dicom: Any = False,
        overwrite: Any = False,
    ) -> None:
        self.folder = as_path(output_dir)
        self.model = model
        self.views = views
        self.slicer = slicer
        self.dicom = as_flag(dicom)
        self.overwrite = as_flag(overwrite)
        self.run: dict[str, Any] = {
            "simulated": model.simulated,
            "trained_on": "simulated" if model.simulated else "real",
            "settings": {
                "bundle": model.bundle,
                "method": method.name,
                "samples": method.samples,
                **{name: value for name, value in settings.items() if value is not None},
                "weights_sha256": model.weights_sha256,
                "uqseg": __version__,
            },
        }

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._after_case)
        engine.add_event_handler(Events.COMPLETED, self._finish)
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._fail)

    def _start(self, engine: Any) -> None:
        self._done: list[dict[str, Any]] = []
        self._failed: list[dict[str, Any]] = []
        self._writing: deque[Future[dict[str, Any]]] = deque()
        self._pool = ThreadPoolExecutor(_CASES_WRITTEN_AT_ONCE)
        self._bar = progress(title="Predicting", unit="scan", total=engine.state.epoch_length, delay=0.5)
        engine.inferer.method.check(engine.network)
        check_output_folder(self.folder)
        for case in engine.loader.cases:
            check_inputs_are_safe(self.folder / case.name, case)
        self._skipped = 0
        steps = [
            getattr(part, "transforms", [part]) for part in (engine.loader.dataset.transform, engine.postprocessing)
        ]
        self._labelled = any(isinstance(step, ReadLabeld) for step in steps[0])
        # Any of a machine's GPUs may take a case up.
        run = self.run | {"settings": self.run["settings"] | {"device": engine.state.device.type}}
        network = repr(engine.network), weights_hash(engine.network)
        self._key = digest_of_parts([run, self.model.classes, network, engine.inferer, steps, self.dicom])
        engine.loader.look_up = self._look_up

    def _look_up(self, item: Mapping[str, Any]) -> dict[str, Any]:
        case = item["case"]
        key = digest([self._key, case.image, item.get("trained_on"), of_case(case, labelled=self._labelled)])
        summary = None if self.overwrite else finished_summary(self.folder / case.name, key)
        return {"key": key} | ({"finished": summary} if summary else {})

    def _after_case(self, engine: Any) -> None:
        output = engine.state.output
        case = output["case"]
        if "error" in output:
            remove_case_files(self.folder / case.name)
            self._failed.append(_failure(case, output["error"]))
        elif "finished" in output:
            self._done.append(output["finished"])
            self._skipped += 1
        elif "elsewhere" not in output:
            if len(self._writing) == _CASES_WRITTEN_AT_ONCE:
                self._collect(self._writing.popleft())
            # A case that waits to be written keeps only what is written, and so holds nothing on the GPU.
            estimate = replace(output["estimate"], probabilities=None, maps={}, votes=None, notes={})
            self._writing.append(self._pool.submit(self._write, output | {"estimate": estimate, "image": None}))
        self._bar.update()

    def _write(self, output: Mapping[str, Any]) -> dict[str, Any]:
        folder, summary = self.folder / output["case"].name, summarise(output, self.model.classes) | self.run
        try:
            summary = write_case_files(folder, output, summary, self.model, self.views, self.slicer, self.dicom)
            summary.pop("regions", None)  # The run's files need only their number.
            summary |= {"curves": output["curves"]} if "curves" in output else {}
            mark_finished(folder, output["key"], case_files(folder), summary)
        except UqsegError as error:
            return _failure(output["case"], str(error))
        return summary

    def _collect(self, job: Future[dict[str, Any]]) -> None:
        (self._failed if "error" in job.result() else self._done).append(job.result())

    def _finish(self) -> None:
        for job in self._writing:
            self._collect(job)
        self._close()
        shares: Any = parallel.gathered((self._done, self._failed, self._skipped))
        # In one order, so that the run's figures depend neither on what was skipped nor on the processes.
        done, failed = (sorted((c for share in shares for c in share[kind]), key=itemgetter("case")) for kind in (0, 1))
        if skipped := sum(share[2] for share in shares):
            log.info(f"Skipped {counted(skipped, 'case')} that an earlier run finished. --overwrite runs them again.")
        parallel.from_first(lambda: self._report(done, failed))

    def _report(self, done: list[dict[str, Any]], failed: list[dict[str, Any]]) -> None:
        metrics = write_run_files(self.folder, done, failed, self.run, self.model.trained_groups)
        if self.model.simulated and done:
            log.info(f"{SIMULATED_NOTE}.")
        if done:
            log.info(_verdicts(done))
        if unknown := sum(case["spacing_mm"] is None for case in done):
            log.info(f"The spacing of {counted(unknown, 'scan')} is unknown, so amounts are in pixels. See --spacing.")
        lacking = Counter(part for case in done for part in case.get("dicom", {}).items() if part[1] != "written")
        for (name, cause), cases in lacking.items():
            log.warning(f"No {name} for {counted(cases, 'case')}: {cause}.")
        if metrics and (alone := sum(not case["patient"] for case in done)):
            log.info(f"No patient is given for {counted(alone, 'scan')}, so each counts as a patient of its own.")
        if metrics and metrics["dice"] is not None:
            log.info(f"Mean Dice {metrics['dice']:.3f} over {counted(metrics['cases'], 'case')}.")
        index = self.folder / "index.html"
        if done:
            log.info(f"Results for {counted(len(done), 'case')}: {index}")
        if failed:
            total = len(done) + len(failed)
            count = f" ({len(failed)} of {total} cases failed; see {index})" if total > 1 else ""
            raise UqsegError(failed[0]["error"] + count)

    def _close(self) -> None:
        self._pool.shutdown()
        self._bar.close()

    def _fail(self, engine: Engine, error: BaseException) -> None:
        self._close()
        raise error


def _verdicts(cases: list[dict[str, Any]]) -> str:
    if not cases[0].get("calibrated"):
        return f"Not calibrated. {cases[0].get('calibration', {}).get('why_not', '')}"
    flagged, unfamiliar = (sum(bool(c[kind]["flag"]) for c in cases) for kind in ("review", "out_of_distribution"))
    return f"Flagged for review: {flagged} of {len(cases)}. Out of distribution: {unfamiliar}."


def _failure(case: Case, error: str) -> dict[str, Any]:
    row = {"case": case.name, "status": "failed", "image": masked(case.image), "error": error}
    return row | {"columns": dict(case.columns)}
