"""Timing work, each run in a process of its own."""

import multiprocessing
import os
import resource
import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from statistics import median
from typing import Any

Job = Callable[[], Any]

_ROUNDS = 3
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["monai", "uqseg.workflows"])


@dataclass(frozen=True)
class Run:
    """
    Attributes:
        megabytes: the process's peak, or where it used a GPU the peak of its tensors there.
        result: what the job returned. A dictionary with `seconds` stands for the job's own timing.
    """

    seconds: float
    megabytes: float
    result: Any = None
    rounds: int = 1


@dataclass(frozen=True)
class Command:
    """`python -m MODULE WORDS --OPTION VALUE`. Without `start_up`, it runs where MONAI is already loaded."""

    module: str
    words: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    start_up: bool = False

    def __call__(self) -> None:
        words = [*map(str, self.words), *(f"--{name}={value}" for name, value in self.options.items())]
        if self.start_up:
            subprocess.run([sys.executable, "-m", self.module, *words], check=True)
        else:
            sys.argv[1:] = words
            runpy.run_module(self.module, run_name="__main__", alter_sys=True)


def timed(work: Any, *arguments: Any, **options: Any) -> tuple[float, Any]:
    """The seconds of one call in this process, and its result."""
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def apart(job: Job) -> Run:
    """Run a job in a new process, so that no heap, cache or setting carries over. Its output goes to BENCH_LOG."""
    with ProcessPoolExecutor(1, _PROCESSES) as pool:
        return pool.submit(_watched, job, os.environ.get("BENCH_LOG", os.devnull)).result()


def _watched(job: Job, log: str) -> Run:
    import torch

    with open(log, "a") as stream:  # noqa: PTH123
        for number in (1, 2):
            os.dup2(stream.fileno(), number)
    if torch.cuda.is_available():
        torch.zeros(1, device="cuda")  # Starting CUDA is start-up.
    started = time.perf_counter()
    result = job()
    seconds = result["seconds"] if isinstance(result, dict) and "seconds" in result else time.perf_counter() - started
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    size = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else peak * _MAXRSS_UNIT
    return Run(seconds, size / 1e6, result)


def in_turn(jobs: Sequence[Job], patience: float) -> list[Run]:
    """Each job's median over three rounds, in which they take turns; or one round, if it outlasts `patience`."""
    started = time.perf_counter()
    rounds = [[apart(job) for job in jobs]]
    if time.perf_counter() - started < patience:
        rounds += [[apart(job) for job in jobs] for _ in range(_ROUNDS - 1)]
    return [
        Run(median(run.seconds for run in runs), median(run.megabytes for run in runs), runs[-1].result, len(runs))
        for runs in zip(*rounds, strict=True)
    ]
