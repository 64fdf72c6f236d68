"""The handler that writes a run's results."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from .. import __version__
from ..console import counted, log, progress
from ..errors import UqsegError
from ..files import as_path
from ..model import Model
from ..sampling.methods import Method
from .case_files import SIMULATED_NOTE, remove_case_files, write_case_files
from .pictures import Views
from .run_files import check_output_folder, write_run_files
from .summary import summarise

_CASES_WRITTEN_AT_ONCE = 2


class ResultWriter:
    """Writes each case in a thread while the network goes on, then the run's tables and index page.

    Once all else is written, it raises if any case failed.

    Args:
        settings: the options to note in each summary.
    """

    def __init__(
        self, output_dir: Any, *, model: Model, method: Method, views: Views, settings: Mapping[str, Any]
    ) -> None:
        self.folder = as_path(output_dir)
        self.model = model
        self.views = views
        self.run = {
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

    def _after_case(self, engine: Any) -> None:
        output = engine.state.output
        case = output["case"]
        folder = self.folder / case.name
        if "error" in output:
            remove_case_files(folder)
            self._failed.append(
                {"case": case.name, "status": "failed", "image": str(case.image), "error": output["error"]}
            )
        else:
            if len(self._writing) == _CASES_WRITTEN_AT_ONCE:
                self._done.append(self._writing.popleft().result())
            # A case that waits to be written keeps only what is written, and so holds nothing on the GPU.
            estimate = replace(output["estimate"], probabilities=None, maps={})
            self._writing.append(self._pool.submit(self._write, folder, output | {"estimate": estimate, "image": None}))
        self._bar.update()

    def _write(self, folder: Path, output: Mapping[str, Any]) -> dict[str, Any]:
        summary = summarise(output, self.model.classes) | self.run
        write_case_files(folder, output, summary, self.model, self.views)
        return summary | ({"curves": output["curves"]} if "curves" in output else {})

    def _finish(self) -> None:
        self._done += [job.result() for job in self._writing]
        self._close()
        metrics = write_run_files(self.folder, self._done, self._failed, self.run, self.model.trained_groups)
        if self.model.simulated and self._done:
            log.info(f"{SIMULATED_NOTE}.")
        if metrics and metrics["dice"] is not None:
            log.info(f"Mean Dice {metrics['dice']:.3f} over {counted(metrics['cases'], 'case')}.")
        index = self.folder / "index.html"
        if self._done:
            log.info(f"Results for {counted(len(self._done), 'case')}: {index}")
        if self._failed:
            total = len(self._done) + len(self._failed)
            count = f" ({len(self._failed)} of {total} cases failed; see {index})" if total > 1 else ""
            raise UqsegError(self._failed[0]["error"] + count)

    def _close(self) -> None:
        self._pool.shutdown()
        self._bar.close()

    def _fail(self, engine: Engine, error: BaseException) -> None:
        self._close()
        raise error
