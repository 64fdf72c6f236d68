"""`uqseg demo`: every bundle from simulated scans to an evaluation."""

import time
from pathlib import Path
from typing import Any

from .bundles import activate, known_bundles
from .console import log
from .files import as_path, read_json
from .results.pages import write_page
from .simulation import UNLABELLED
from .workflows import run_workflow


def run_demo(output_dir: Any = "runs/demo", preset: Any = "small,demo") -> None:
    folder = as_path(output_dir)
    results = [_demonstrate(root, folder / name, preset) for name, root in known_bundles().items()]
    write_page(folder / "index.html", "demo.html", bundles=results, simulated=True)
    log.info(f"\nOpen {folder / 'index.html'}")


def _demonstrate(root: Path, folder: Path, preset: Any) -> dict[str, Any]:
    started = time.monotonic()
    log.info(f"\n{root.name}")
    scripts, data = activate(root), folder / "data"
    if not (data / UNLABELLED).exists():
        scripts.simulate(data)
    options = {"preset": preset, "model_dir": folder / "model"}
    run_workflow("train", str(root), data, **options)
    run_workflow("predict", str(root), data / UNLABELLED, output_dir=folder / "predicted", **options)
    run_workflow("evaluate", str(root), data, output_dir=folder / "out", **options)

    metrics = read_json(folder / "out" / "metrics.json")
    scored = sorted((case["dice"], name) for name, case in metrics["per_case"].items() if case["dice"] is not None)
    return {
        "name": root.name,
        "title": read_json(root / "configs" / "metadata.json")["name"],
        "metrics": metrics,
        "median_case": scored[len(scored) // 2][1],
        "minutes": (time.monotonic() - started) / 60,
    }
