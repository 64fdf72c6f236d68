"""What surrounds the network: start-up, reading, writing, evaluation and reports."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory
from typing import Any

from monai.transforms import SaveImage

from uqseg import process
from uqseg.bundles import activate, find_bundle
from uqseg.data.formats import write_nifti
from uqseg.model import open_model
from uqseg.results.pictures import data_url, draw
from uqseg.workflows import open_workflow

from .bench import Bench, size_in
from .measure import timed
from .rows import Row
from .stock import MRA, OCT, preprocessing


def rows(bench: Bench) -> Iterator[Row]:
    ours, rival = bench.time(
        *(partial(_python, code) for code in ("import uqseg.process as p; p.tune()", "import monai"))
    )
    yield Row("Start-up and exit", ours.seconds, rival.seconds)
    eye = bench.cases("eyes", (512, 1024, 128) if bench.full else (512, 496, 8))
    for bundle, cases, method in ((OCT, eye, "baseline"), (MRA, bench.cases("heads", bench.mode.head), None)):
        size, model = f"{bundle}, {size_in(cases)}", bench.model(bundle)
        (steps,) = bench.time(partial(_steps, bundle, cases.with_name("scan0.nii.gz"), model))
        for step, (seconds, reference) in steps.result.items():
            yield Row(f"{step}, {size}", seconds, reference)
        options = {"method": method or "efficient_ensemble", "samples": 1}
        command = bench.ours("evaluate", bundle, cases, "whole", skip_work=False, **options)
        ours, rival = bench.time(command, bench.rival(bundle, cases, scored=True, **options))
        yield Row.timed(f"Evaluation with one pass, {size}", ours, rival, against="stock MONAI's Dice and distances")
    if bench.full:
        one = bench.cases("eyes", (512, 496, 1))
        ours, rival = bench.time(bench.ours("predict", OCT, one, "default"), bench.rival(OCT, one))
        yield Row.timed("One B-scan, tta", ours, rival)


def _python(code: str) -> None:
    run([sys.executable, "-c", code], check=True)


def _steps(bundle: str, scan: Path, model: Path) -> dict[str, tuple[float, float]]:
    """Our seconds and the rival's for each step of one prediction."""
    stock_reading, _ = timed(preprocessing(open_model(model, bundle)), scan)
    process.tune()
    root = find_bundle(bundle)
    activate(root)
    part = open_workflow(root, "predict", [], {"model_dir": model, "samples": 1}).parser.get_parsed_content
    reading, case = timed(part("preprocessing"), {"image": scan})
    case = part("postprocessing")(case | {"pred": part("inferer")(case["image"][None], part("network"))[0]})
    entropy, views = case["maps"]["entropy"], part("handlers#0#views")
    with TemporaryDirectory() as folder:
        writing, _ = timed(write_nifti, Path(folder, "ours.nii.gz"), entropy, case["scan"].grid)
        stock_writing, _ = timed(SaveImage(print_log=False), entropy[None].copy(), filename=Path(folder, "stock"))
        drawing, _ = timed(lambda: [data_url(panel) for view in views(case) for panel in draw(view).values()])
        stock_drawing, _ = timed(lambda: _plot(views(case), Path(folder, "views.png")))
    return {
        "Reading and preprocessing": (reading, stock_reading),
        "Writing a map": (writing, stock_writing),
        "A page's pictures": (drawing, stock_drawing),
    }


def _plot(views: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((17, 5.6 * len(views)))
    for view, row in zip(views, figure.subplots(len(views), 3, squeeze=False), strict=True):
        for axes, overlay in zip(row, (None, view.mask, view.uncertainty), strict=True):
            axes.imshow(view.grey, "gray")
            if overlay is not None:
                axes.imshow(overlay, alpha=0.5)
    figure.savefig(path)
