"""A copy of a bundle that describes one trained model, for MONAI Label and the model zoo."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from .bundles import metadata_of
from .configs import config_files, configs_of, is_literal, used_part
from .errors import UqsegError
from .files import write_json
from .launch import is_path_option
from .model import Model
from .segmenter import Segmenter
from .workflows import checked_overlays


def checked_segmenter(root: Path, model_dir: Any, preset: Any, options: Mapping[str, Any]) -> Segmenter:
    """Refuse bad weights and options before anything is copied."""
    if "uqseg_version" not in metadata_of(root):
        raise UqsegError(f"{root} is from before uqseg 0.6, and cannot be staged. Its models work with today's bundle.")
    for name, value in options.items():
        if is_path_option(name) or not is_literal(value):
            raise UqsegError(f"--{name} cannot go into a staged bundle, which takes only plain values and no paths.")
    return Segmenter(root, model_dir, preset=preset, **options)


def stage_bundle(root: Path, target: Path, segmenter: Segmenter, preset: Any, options: Mapping[str, Any]) -> None:
    """Write `configs/` and `scripts/` anew. The preset and the options become the defaults of prediction.

    The configs are JSON, the only kind that `monai.bundle.load` reads.
    """
    configs = {name: ConfigParser.load_config_file(path) for name, path in configs_of(root).items()}
    files = [*config_files(root, "predict"), *checked_overlays(root, "predict", preset, options)]
    inference = ConfigParser(used_part(ConfigParser.load_config_files(files), files[0]))
    inference.update(dict(options))
    configs["inference"] = inference.get()
    configs["metadata"] = _described(metadata_of(root), segmenter.model, segmenter.size_multiple)
    configs.pop("monailabel_train", None)  # It lists the scans.
    mark = {"staged_with": segmenter.model.weights_sha256[:16]}
    for part in (configs["metadata"], *(config.get("bundle_root") for config in configs.values())):
        if isinstance(part, dict):
            part |= mark

    for part in ("configs", "scripts"):
        shutil.rmtree(target / part, ignore_errors=True)
    for name, config in configs.items():
        write_json(target / "configs" / f"{name}.json", config)
    shutil.copyfile(root / "configs" / "logging.conf", target / "configs" / "logging.conf")
    copy_files(root / "scripts", target / "scripts", "*.py")


def copy_files(source: Path, target: Path, *patterns: str) -> None:
    """Only what matches, so that nothing that a user or Python left there is copied."""
    for path in (path for pattern in patterns for path in source.rglob(pattern)):
        place = path.relative_to(source)
        if not any(part.startswith((".", "_bundles")) for part in place.parts):
            (target / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / place)


def _described(metadata: dict[str, Any], model: Model, size_multiple: int) -> dict[str, Any]:
    image, pred = metadata["network_data_format"]["inputs"]["image"], metadata["network_data_format"]["outputs"]["pred"]
    # MONAI Label takes a key for a value in the mask. It is the channel too, unless the label values have gaps.
    pred["channel_def"] = {"0": "background"} | {str(value): name for name, value in model.classes.by_name.items()}
    pred["num_channels"] = model.classes.channels
    # Normalisation needs more than one value at the coarsest level.
    image["spatial_shape"] = pred["spatial_shape"] = [f"{2 * size_multiple}*n"] * len(model.patch_size)
    data = "simulated scans" if model.simulated else "real scans"
    return metadata | {
        "description": f"{metadata['task']}. Classes: {', '.join(model.classes.names)}. Trained on {data}.",
        "data_source": data.capitalize(),
    }
