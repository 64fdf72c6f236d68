"""`uqseg label`: staging the app, and starting MONAI Label's server with it."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..bundles import find_bundle, name_of, run_folder
from ..console import log
from ..data.case_list import read_case_list
from ..data.formats import suffix_of
from ..data.formats.names import NIFTI
from ..data.studies import STUDIES_LIST
from ..errors import UqsegError
from ..files import as_path, check_writable, read_json, replacing, write_json, write_text
from ..model import MODEL_FILES, RECORD, Model, set_aside
from ..options import as_flag, check
from ..staging import checked_segmenter, stage_bundle

HOST = "127.0.0.1"
_LISTED = (*NIFTI, ".nrrd", ".jpg", ".png", ".tif")
_SOURCE = "staged_from.json"


def run_label(
    bundle: str,
    studies: Any,
    *,
    model_dir: Any = None,
    output_dir: Any = None,
    port: Any = 8000,
    serve: Any = True,
    preset: Any = (),
    **options: Any,
) -> None:
    """
    Args:
        output_dir: the app's folder, where fine-tuning keeps its models.
        serve: false only stages the app.
        options: those of prediction.
    """
    root = find_bundle(bundle)
    check(port={"port": port}, flag={"serve": serve})
    _check_studies(studies, name_of(root))
    if as_flag(serve) and not find_spec("monailabel"):
        raise UqsegError("MONAI Label is not installed here. Use make label, which builds an environment for it.")
    app = as_path(output_dir or run_folder(root, "label"))
    stage_app(root, app, model_dir, preset, options)
    if as_flag(serve):
        _serve(app, as_path(studies), name_of(root), port)


def _check_studies(studies: Any, bundle: str) -> None:
    folder = as_path(studies)
    if not folder.is_dir():
        raise UqsegError(f"{studies} is not a folder. Give a folder of scans on this machine.")
    check_writable(folder, "folder of studies")
    if (folder / STUDIES_LIST).is_file():
        read_case_list(folder / STUDIES_LIST)
    files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    unlisted = [path for path in files if suffix_of(path) and not path.name.endswith(_LISTED)]
    fix = f"Convert them with: uqseg convert {bundle} {studies} --output_dir STUDIES"
    if not any(path.name.endswith(_LISTED) for path in files):
        raise UqsegError(f"MONAI Label lists only NIfTI, NRRD and pictures right in {folder}, and finds none. {fix}")
    if unlisted:
        log.warning(f"MONAI Label will not list files such as {unlisted[0].name}. {fix}")


def stage_app(root: Path, app: Path, model_dir: Any, preset: Any, options: dict[str, Any]) -> None:
    check_writable(app, "--output_dir")
    segmenter = checked_segmenter(root, model_dir, preset, options)
    staged, main = app / "model" / name_of(root), app / "main.py"
    if not (staged / _SOURCE).is_file() and (staged.exists() or (main.exists() and "uqseg" not in main.read_text())):
        raise UqsegError(f"{app} holds an app or a bundle that uqseg did not stage. Choose another --output_dir.")
    if staged.resolve() == root.resolve():
        raise UqsegError(f"{root} is the staged copy itself. Give the bundle's name.")
    tuned = _stage_model(segmenter.model, staged)
    stage_bundle(root, staged, segmenter, preset, options)
    write_text(main, "from uqseg.label.app import App  # noqa: F401\n")
    classes = segmenter.model.classes
    if not classes.are_channels:
        log.warning(f"3D Slicer numbers its segments 1, 2, ..., but the model's label values are {classes.values}.")
    if not tuned and not segmenter.calibration.fit:
        log.info(f"Not calibrated. {segmenter.calibration.why_not}")
    log.info(f"App: {app}")


def _stage_model(model: Model, staged: Path) -> bool:
    """Copy the model, so that fine-tuning never changes the user's. Returns whether a fine-tuned one stays instead."""
    folder, note = staged / "models", staged / _SOURCE
    if folder.resolve() == model.folder.resolve():
        return False
    present = read_json(folder / RECORD).get("weights_sha256") if (folder / RECORD).is_file() else None
    if present not in (None, model.weights_sha256) and read_json(note) == model.weights_sha256:
        log.info(f"Going on with the fine-tuned model in {folder}. Another --output_dir starts afresh.")
        return True
    if present != model.weights_sha256 and (previous := set_aside(folder)):
        log.info(f"The app's earlier model moved to {previous}")
    write_json(note, model.weights_sha256)
    for name in filter(lambda name: (model.folder / name).is_file(), MODEL_FILES):
        with replacing(folder / name) as draft:
            shutil.copy2(model.folder / name, draft)  # With its time, by which scans count as scored.
    return False


def _serve(app: Path, studies: Path, bundle: str, port: int) -> None:
    os.environ.setdefault("MONAI_LABEL_SESSION_PATH", str(app / "sessions"))
    os.environ["no_proxy"] = "*"  # Its processes call the server, and that must not go through a proxy.
    log.info(f"In 3D Slicer or another viewer, connect to http://{HOST}:{port}")
    from monailabel.main import Main

    sys.argv = ["monailabel", "start_server", "--app", str(app), "--studies", str(studies), "--conf", "models", bundle]
    sys.argv += ["--host", HOST, "--port", str(port), "--uvicorn_app", "uqseg.label.server:app"]
    Main().run()
