"""Running a bundle's workflows from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .bundles import find_bundle, run_folder
from .configs import WORKFLOWS, Request, config_files, find_overlay, known_options, refuse_unknown
from .errors import unwrapped
from .files import as_path
from .launch import is_path_option
from .options import as_names

_OUTPUTS = {"predict": "out", "evaluate": "out", "convert": "studies"}


def run_workflow(command: str, bundle: str, data: Any, /, *, preset: Any = (), **overrides: Any) -> None:
    """Do what `uqseg COMMAND BUNDLE DATA --KEY VALUE` does, and raise `UqsegError` on bad input."""
    root = find_bundle(bundle)
    overlays = checked_overlays(root, command, preset, overrides)

    defaults: dict[str, Any] = {"model_dir": run_folder(root, "model")}
    if command == "compare":
        request = Request(overlays, overrides)
        own = known_options(config_files(root, command))
        overrides = {key: value for key, value in overrides.items() if key in own}
        defaults = {"output_dir": run_folder(root, "study"), "request": request}
    elif command in ("train", "calibrate"):
        defaults["overlays"] = overlays
    elif command in _OUTPUTS:
        defaults["output_dir"] = run_folder(root, _OUTPUTS[command])
    with unwrapped():
        workflow = open_workflow(root, command, overlays, {"dataset_dir": data} | defaults | overrides)
        workflow.run()
        workflow.finalize()


def checked_overlays(root: Path, command: str, preset: Any, options: Mapping[str, Any]) -> list[Path]:
    """The files that `preset` names, once all options are known to mean something with them."""
    overlays = [find_overlay(root, name) for name in as_names(preset)]
    refuse_unknown(options, config_files(root, command) + overlays, also=["preset"])
    return overlays


def with_paths(root: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """MONAI reads config syntax in strings only, so a Path arrives as it was typed."""
    return {
        key: as_path(value) if is_path_option(key) and value is not None else value
        for key, value in {"bundle_root": root, **overrides}.items()
    }


def open_workflow(root: Path, command: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> Any:
    """MONAI's `ConfigWorkflow`, ready to run. Its parts are built when they are first asked for."""
    from monai.bundle import ConfigWorkflow

    run_id, kind, _ = WORKFLOWS[command]
    files = [str(file) for file in (*config_files(root, command), *overlays)]
    workflow = ConfigWorkflow(files, run_id=run_id, workflow_type=kind, **with_paths(root, overrides))
    workflow.initialize()
    return workflow
