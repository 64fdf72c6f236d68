"""Recipes against each other, on patient-grouped folds of `train` and `val`. The test split is never read.

    python -m benchmarks.ablation BUNDLE DATA [--recipes FILE] [--only A,B] [--folds 3] [--workers 1] [--KEY VALUE]

FILE holds named overlays. The first is the base, and each other one lies on top of it.
"""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import fire
import numpy as np
import torch
import yaml

from uqseg import process
from uqseg.bundles import activate, find_bundle
from uqseg.data.cases import Case
from uqseg.evaluation.bootstrap import Bootstrap
from uqseg.files import as_path, read_json, write_csv, write_json, write_text
from uqseg.options import as_names
from uqseg.workflows import open_workflow, run_workflow

# The last epoch is the only candidate, so the held-out fold chooses nothing.
_NO_SELECTION = {"calibrate": False, "val_interval": 10**6, "validate#dataset#data": "$@splits.items('val')[:1]"}


def main(
    bundle: str,
    data: str,
    recipes: str = "",
    only: Any = (),
    folds: int = 3,
    workers: int = 1,
    output_dir: str = "runs/ablation",
    **evaluation: Any,
) -> None:
    """With one fold, the data's own `val` split is held out. Other options go to evaluation."""
    folder, root = as_path(output_dir) / bundle, find_bundle(bundle)
    overlays = yaml.safe_load(Path(recipes or Path(__file__).with_name("recipes") / f"{bundle}.yaml").read_text())
    base = next(iter(overlays))
    activate(root)
    cases = open_workflow(root, "train", [], {"dataset_dir": data}).parser.get_parsed_content("splits").cases
    lists = _write_folds([case for case in cases if case.split in ("train", "val")], folds, folder)

    threads = max((os.cpu_count() or 1) // workers, 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (threads,)) as pool:
        jobs = {}
        for name in dict.fromkeys([base, *(as_names(only) or overlays)]):
            presets = [folder / f"{layer}.yaml" for layer in dict.fromkeys([base, name])]
            write_text(presets[-1], yaml.safe_dump(overlays[name], sort_keys=False))
            jobs[name] = [
                pool.submit(_run, bundle, path, presets, folder / name / path.stem, evaluation) for path in lists
            ]
        scored = {}
        for name, parts in jobs.items():
            scored[name] = [case for part in parts for case in part.result()]
            print(_row(name, scored[name], scored[base]), flush=True)
            write_json(folder / "results.json", scored)


def _write_folds(cases: Sequence[Case], folds: int, folder: Path) -> list[Path]:
    people = np.random.default_rng(0).permutation(sorted({case.person for case in cases}))
    held_out = [set(people[fold::folds]) for fold in range(folds)]
    if folds == 1:
        held_out = [{case.person for case in cases if case.split == "val"}]
    paths = [folder / f"fold_{fold + 1}.csv" for fold in range(folds)]
    for path, held in zip(paths, held_out, strict=True):
        rows = [
            {"image": case.image, "label": case.label, "patient": case.person, "group": case.group}
            | {"split": "val" if case.person in held else "train"}
            for case in cases
        ]
        write_csv(path, rows)
    return paths


def _start(threads: int) -> None:
    process.tune()
    torch.set_num_threads(threads)


def _run(bundle: str, cases: Path, presets: list[Path], folder: Path, evaluation: Mapping[str, Any]) -> list[Any]:
    options: dict[str, Any] = {"model_dir": folder / "model"}
    if not (folder / "model" / "model.json").exists():
        run_workflow("train", bundle, cases, preset=presets, **options, **_NO_SELECTION)
    run_workflow("evaluate", bundle, cases, output_dir=folder / "out", split="val", **options, **evaluation)
    return [read_json(path) for path in sorted(folder.glob("out/*/summary.json"))]


def _row(name: str, cases: Sequence[Any], base: Sequence[Any]) -> str:
    bootstrap, cells = Bootstrap(cases), [f"{name:20}"]
    for score in ("dice", "cldice"):
        ours, theirs = (
            [next(iter(case["metrics"]["classes"].values())).get(score) for case in side] for side in (cases, base)
        )
        if any(ours):
            gain = bootstrap.figure("gain", bootstrap.means(ours) - bootstrap.means(theirs))
            low, high = gain["gain_interval_95"]
            cells.append(f"{score} {bootstrap.means(ours)[0]:.3f} {gain['gain']:+.3f} ({low:+.3f} to {high:+.3f})")
    return "  ".join(cells)


if __name__ == "__main__":
    fire.Fire(main)
