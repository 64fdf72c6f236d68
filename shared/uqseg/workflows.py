"""Running a bundle's workflows from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .bundles import find_bundle
from .configs import WORKFLOWS, Request, config_files, find_overlay, known_options, refuse_unknown
from .errors import user_error
from .files import as_path
from .launch import is_path_option
from .options import as_names


def run_workflow(command: str, bundle: str, data: Any, /, *, preset: Any = (), **overrides: Any) -> None:
    """Do what `uqseg COMMAND BUNDLE DATA --KEY VALUE` does, and raise `UqsegError` on bad input."""
    root = find_bundle(bundle)
    overlays = [find_overlay(root, name) for name in as_names(preset)]
    refuse_unknown(overrides, config_files(root, command) + overlays, also=["preset"])

    runs = Path("runs", root.name)
    if command == "compare":
        request = Request(overlays, overrides)
        own = known_options(config_files(root, command))
        overrides = {key: value for key, value in overrides.items() if key in own}
        defaults = {"output_dir": runs / "study", "request": request}
    elif command in ("train", "calibrate"):
        defaults = {"model_dir": runs / "model", "overlays": overlays}
    else:
        defaults = {"model_dir": runs / "model"} | ({} if command == "check" else {"output_dir": runs / "out"})
    try:
        workflow = open_workflow(root, command, overlays, {"dataset_dir": data} | defaults | overrides)
        workflow.run()
        workflow.finalize()
    except RuntimeError as error:
        if cause := user_error(error):
            raise cause from None
        raise


def open_workflow(root: Path, command: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> Any:
    """MONAI's `ConfigWorkflow`, ready to run. Its parts are built when they are first asked for."""
    from monai.bundle import ConfigWorkflow

    run_id, kind, _ = WORKFLOWS[command]
    files = [str(file) for file in (*config_files(root, command), *overlays)]
    # MONAI reads config syntax in strings only, so a Path arrives as it was typed.
    overrides = {
        key: as_path(value) if is_path_option(key) and value is not None else value
        for key, value in {"bundle_root": root, **overrides}.items()
    }
    workflow = ConfigWorkflow(files, run_id=run_id, workflow_type=kind, **overrides)
    workflow.initialize()
    return workflow
