"""One scan through the Python call and through MONAI Label, without start-up. The rival is `prediction`'s."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.label.server import LABEL_VENV, our_app, stock_app
from uqseg import Segmenter

from .bench import Bench, size_of
from .measure import apart, timed
from .rows import Row
from .stock import MRA, OCT

_AS_SLICER = {"result_extension": ".nrrd", "result_dtype": "uint8"}


def rows(bench: Bench) -> Iterator[Row]:
    for bundle, kind, shape in ((OCT, "half_wet_eyes", bench.mode.volume), (MRA, "heads", bench.mode.head)):
        cases, model = bench.cases(kind, shape), bench.model(bundle)
        scan = cases.with_name("scan0.nii.gz")
        rival = apart(replace(bench.rival(bundle, cases), start_up=False)).seconds
        times = {"Segmenter": apart(partial(_from_python, bundle, model, scan)).seconds}
        if LABEL_VENV.is_dir():
            times |= _from_label(bundle, model, scan)
        for name, seconds in times.items():
            yield Row(f"{bundle}, {size_of(shape)}, {name}", seconds, rival)
    if not LABEL_VENV.is_dir():
        print("(For MONAI Label's rows, run make label-setup.)")


def _from_python(bundle: str, model: Path, scan: Path) -> None:
    Segmenter(bundle, model)(scan)


def _from_label(bundle: str, model: Path, scan: Path) -> dict[str, float]:
    times = {}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (studies := folder / "studies").mkdir()
        shutil.copy(scan, studies)
        with our_app(bundle, model, studies, folder) as server:
            server.wait_for("scoring")
            # A path outside the studies has no result yet.
            times["our app, a new scan"] = timed(server.infer, bundle, str(scan), **_AS_SLICER)[0]
            times["our app, a scored scan"] = timed(server.infer, bundle, "scan0", **_AS_SLICER)[0]
            times["our app, its uncertainty"] = timed(server.infer, f"{bundle}_uncertainty", "scan0", **_AS_SLICER)[0]
        with stock_app(bundle, model, studies, folder) as server:
            server.infer(bundle, "scan0", **_AS_SLICER)  # Loading ITK is start-up.
            times["the stock app"] = timed(server.infer, bundle, "scan0", **_AS_SLICER)[0]
    return times
