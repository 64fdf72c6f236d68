"""What a model's record says of how it was trained, so that folds can be trained alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..configs import is_literal, presets_of
from ..errors import UqsegError
from ..files import as_path, digest
from ..launch import is_path_option

# They say where and on which data training runs, or may hold a user's own words.
_NO_PART_OF_A_RECIPE = {
    *("distributed", "amp", "resume", "stack", "spacing", "skull", "class_names", "calibrate", "calibrate_with"),
    *("folds", "val_share", "calibration_share", "test_share", "keep_given_splits", "train_groups"),
}


class RecipeRecord:
    """
    Args:
        overlays: of these, only the bundle's presets are named. The others show in the hashes alone.
        expected: another model's record, which this run must match.
    """

    def __init__(
        self, bundle_root: Any, overlays: Sequence[Path], options: Mapping[str, Any], expected: Any = None
    ) -> None:
        own = {path.resolve(): name for name, path in presets_of(as_path(bundle_root)).items()}
        self.presets = [own[path.resolve()] for path in overlays if path.resolve() in own]
        self.options = {
            name: value
            for name, value in options.items()
            if name not in _NO_PART_OF_A_RECIPE and not is_path_option(name) and is_literal(value)
        }
        self.expected = expected

    def of(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        hashes = {name: digest(value)[:12] for name, value in parts.items()}
        theirs = self.expected["hashes"] if self.expected else hashes
        if changed := [name for name in hashes | theirs if hashes.get(name) != theirs.get(name)]:
            raise UqsegError(
                f"A fold would differ from the model in {', '.join(changed)}. Give the overlay that trained it with "
                "--preset, and the model that it was fine-tuned from with --init_dir."
            )
        return {"presets": self.presets, "options": self.options, "hashes": hashes}
