"""Running a bundle's workflows from Python."""

from pathlib import Path
from typing import Any

from .bundles import find_bundle
from .errors import UqsegError, user_error
from .files import as_path
from .launch import is_path_option, refuse_unknown
from .options import as_names

# The config id to run, MONAI's workflow type, and the configs.
WORKFLOWS = {
    "train": ("training", "train", ["train.yaml"]),
    "predict": ("inference", "infer", ["inference.yaml"]),
    "evaluate": ("evaluation", "infer", ["inference.yaml", "evaluate.yaml"]),
}


def run_workflow(command: str, bundle: str, data: Any, /, *, preset: Any = (), **overrides: Any) -> None:
    """Do what `uqseg COMMAND BUNDLE DATA --KEY VALUE` does, and raise `UqsegError` on bad input."""
    root = find_bundle(bundle)
    run_id, kind, names = WORKFLOWS[command]
    files = [root / "configs" / name for name in names] + [_overlay(root, name) for name in as_names(preset)]
    refuse_unknown(overrides, files, also=["preset"])

    runs = Path("runs", root.name)
    overrides = {"bundle_root": root, "dataset_dir": data, "model_dir": runs / "model"} | overrides
    if command != "train":
        overrides.setdefault("output_dir", runs / "out")
    # MONAI reads config syntax in strings only, so a Path arrives as it was typed.
    overrides = {key: as_path(value) if is_path_option(key) else value for key, value in overrides.items()}

    from monai.bundle import ConfigWorkflow

    workflow = ConfigWorkflow([str(file) for file in files], run_id=run_id, workflow_type=kind, **overrides)
    try:
        workflow.initialize()
        workflow.run()
        workflow.finalize()
    except RuntimeError as error:
        if cause := user_error(error):
            raise cause from None
        raise


def _overlay(root: Path, name: str) -> Path:
    workflow_configs = {file for *_, files in WORKFLOWS.values() for file in files}
    presets = {path.stem: path for path in sorted(root.glob("configs/*.yaml")) if path.name not in workflow_configs}
    path = presets.get(name, as_path(name))
    if not path.is_file() or path.suffix not in (".yaml", ".yml", ".json"):
        raise UqsegError(f"--preset is {name!r}, but must be a YAML file or one of: {', '.join(presets)}.")
    return path
