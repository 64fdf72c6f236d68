"""Reading scans as scanners export them, against MONAI's `LoadImage`; and the commands that only read."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import LoadImage
from PIL import Image

from tests.dicom_files import save_multi_frame, save_series
from uqseg.data.formats import read_scan

from .bench import Bench, size_in
from .measure import Command, apart
from .rows import Row
from .stock import MRA, OCT


def rows(bench: Bench) -> Iterator[Row]:
    heads, eyes = bench.cases("heads", bench.mode.head), bench.cases("half_wet_eyes", bench.mode.volume)
    folder = bench.folder / "scans" / f"formats_{bench.mode.name}"
    if not folder.exists():
        apart(partial(_export, heads.with_name("scan0.nii.gz"), eyes.with_name("scan0.nii.gz"), folder))
    scans = {
        f"NIfTI, {size_in(heads)}": heads.with_name("scan0.nii.gz"),
        f"DICOM series, {size_in(heads)}": folder / "series",
        f"Enhanced MR, {size_in(heads)}": folder / "enhanced.dcm",
        f"OCT DICOM, {size_in(eyes)}": folder / "oct.dcm",
        f"Folder of PNGs, {size_in(eyes)}": folder / "stack",
    }
    for name, path in scans.items():
        ours, rival = bench.time(*(partial(_second_call, read, path) for read in (read_scan, _load_image)))
        yield Row(f"Reading {name}", ours.seconds, rival.seconds)

    plain = replace(bench.ours("predict", MRA, folder / "series", "default", samples=1), start_up=False)
    with_dicom, again = (
        replace(plain, options={**plain.options, **own}) for own in ({"dicom": True}, {"overwrite": False})
    )
    written, first, skipped = bench.time(with_dicom, plain, again)
    yield Row.timed(f"One pass with DICOM results, {size_in(heads)}", written, first, against="the same without them")
    yield Row.timed("The same case, finished earlier", skipped, first, against="its first run")
    for bundle, cases in ((OCT, bench.training_cases(OCT)), (MRA, bench.training_cases(MRA))):
        ours, rival = bench.time(Command("uqseg", ["check", bundle, cases]), partial(_load_all, cases))
        yield Row.timed(f"uqseg check, {bundle}'s training scans", ours, rival, against="LoadImage of each file")


def _export(head: Path, eye: Path, folder: Path) -> None:
    scan = read_scan(head)
    save_series(folder / "series", scan.voxels, scan.grid.affine)
    save_multi_frame(folder / "enhanced.dcm", scan.voxels, scan.grid.affine)
    scan = read_scan(eye)
    save_multi_frame(folder / "oct.dcm", scan.voxels, scan.grid.affine, Modality="OPT")
    (folder / "stack").mkdir()
    for index, b_scan in enumerate(scan.voxels.T):
        Image.fromarray(np.ascontiguousarray(b_scan)).save(folder / "stack" / f"{index:03}.png")


def _load_image(path: Path) -> Any:
    reader = {"series": "PydicomReader", "enhanced.dcm": "PydicomReader", "oct.dcm": "PydicomReader"}.get(path.name)
    return LoadImage(reader)(sorted(path.iterdir()) if path.name == "stack" else path)


def _second_call(read: Callable[[Path], Any], path: Path) -> dict[str, float]:
    """The first one loads libraries."""
    read(path)
    started = time.perf_counter()
    read(path)
    return {"seconds": time.perf_counter() - started}


def _load_all(cases: Path) -> None:
    for path in (cases if cases.is_dir() else cases.parent).rglob("*.nii.gz"):
        LoadImage()(path)
