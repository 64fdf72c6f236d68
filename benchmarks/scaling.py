"""How memory and time grow with the samples, the scan and the cases."""

import csv
import math
from collections.abc import Iterator
from dataclasses import replace

from uqseg.files import write_csv

from .bench import FULL, Bench, size_of
from .measure import apart
from .rows import Row
from .stock import DEVICE, MRA, OCT

_LARGE_HEAD = (1024, 1024, 92)


def memory_rows(bench: Bench) -> Iterator[Row]:
    cases = bench.cases("heads", FULL.head)
    few, many = (apart(bench.ours("predict", MRA, cases, "default", samples=samples)) for samples in (2, 30))
    yield Row(
        f"Memory added from 2 to 30 samples, {size_of(FULL.head)}",
        max(many.megabytes - few.megabytes, 1),
        28 * math.prod(FULL.head) * 4 / 1e6,
        "MB",
        "28 more vessel maps in float32",
        target=1 / 0.15,
        notes={"mb_at_2": few.megabytes, "mb_at_30": many.megabytes},
    )


def large_scan_rows(bench: Bench) -> Iterator[Row]:
    cases = bench.cases("fine_heads", _LARGE_HEAD)
    run = apart(replace(bench.ours("predict", MRA, cases, "default"), start_up=DEVICE == "cpu"))
    limit = 8000 if DEVICE == "cuda" else 4000
    name = f"Peak memory, {size_of(_LARGE_HEAD)}"
    yield Row(name, run.megabytes, limit, "MB", "the limit", target=1, notes={"seconds": run.seconds})


def case_rows(bench: Bench) -> Iterator[Row]:
    few = 5 if bench.full else 2
    for bundle, kind, shape in ((OCT, "eyes", (256, 256, 1)), (MRA, "heads", (64, 64, 32))):
        many = bench.cases(kind, shape, ["test"] * 10 * few)
        with many.open(newline="") as stream:
            write_csv(many.with_name("few.csv"), list(csv.DictReader(stream))[:few])
        # Start-up would hide how the time grows.
        commands = [
            bench.ours("evaluate", bundle, cases, "default", samples=2) for cases in (many.with_name("few.csv"), many)
        ]
        first, second = bench.time(*(replace(command, start_up=False) for command in commands))
        name, against = f"Evaluating {10 * few} {bundle} cases", f"{few} cases"
        yield Row(f"{name}, time", second.seconds, 10 * first.seconds, against=f"10 times {against}", target=10 / 11)
        yield Row(f"{name}, memory", second.megabytes, first.megabytes, "MB", against, target=1 / 1.2)
