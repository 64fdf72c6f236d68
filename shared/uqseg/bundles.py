"""Finding a bundle by name or path, and making `scripts` mean that bundle's package."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import UqsegError
from .files import as_path, read_json

_INSTALLED = Path(__file__).resolve().with_name("_bundles")
_HOME = _INSTALLED if _INSTALLED.is_dir() else _INSTALLED.parents[2] / "bundles"
_IN_A_BUNDLE = {"model": "models", "out": "eval", "study": "eval/study"}
_METADATA = Path("configs", "metadata.json")


def known_bundles() -> dict[str, Path]:
    return {path.parents[1].name: path.parents[1] for path in sorted(_HOME.glob(f"*/{_METADATA}"))}


def find_bundle(name_or_path: str) -> Path:
    """The folder of a bundle that a user named."""
    known = known_bundles()
    root = known.get(name_or_path, as_path(name_or_path))
    if not (root / _METADATA).is_file():
        raise UqsegError(f"No bundle {name_or_path!r}. Give a bundle's folder, or one of: {', '.join(known)}.")
    return root


def metadata_of(root: Path) -> dict[str, Any]:
    return read_json(root / _METADATA)


def name_of(root: Path) -> str:
    """The name that the bundle's models bear, whatever its folder is called."""
    return metadata_of(root).get("bundle", root.name)


def run_folder(root: Path, kind: str) -> Path:
    """Where the `uqseg` command keeps something of a bundle's."""
    return as_path(Path("runs", root.name, kind))


def default_folder(bundle_root: Any, kind: str) -> str:
    """A config's default: inside the bundle, unless that is in site-packages."""
    root = as_path(bundle_root)
    return str(run_folder(root, kind) if root.resolve().parent == _INSTALLED else root / _IN_A_BUNDLE[kind])


def bundle_root(name: str, staged_with: str | None = None) -> str:
    """The folder of the running bundle, wherever it was copied to. MONAI puts it second on `sys.path`.

    Args:
        staged_with: tells a staged bundle from other copies, whose models must never stand in for its own.
    """
    for root in map(Path, [*sys.path[1:], *sys.path[:1]]):
        metadata = metadata_of(root) if (root / _METADATA).is_file() else {}
        if (metadata.get("bundle"), metadata.get("staged_with")) == (name, staged_with):
            return str(root.resolve())
    if staged_with:
        raise UqsegError(f"This tool cannot find the staged {name}. Put the bundle's folder on PYTHONPATH.")
    return str(find_bundle(name))


def activate_if_on_path(bundle_root: Any) -> None:
    """For MONAI's tools that only build a network. They would take the `scripts` of the first bundle they saw."""
    if (root := as_path(bundle_root).resolve()) in (Path(entry).resolve() for entry in sys.path):
        activate(root)


def activate(root: Path) -> ModuleType:
    """Import the bundle's `scripts`, in place of another bundle's or of one in the working folder."""
    source = root.resolve() / "scripts" / "__init__.py"
    if getattr(sys.modules.get("scripts"), "__file__", None) != str(source):
        spec = importlib.util.spec_from_file_location("scripts", source)
        if not source.is_file() or spec is None or spec.loader is None:
            raise UqsegError(f"{root} has no scripts package. Set --bundle_root to the bundle's folder.")
        for name in [name for name in sys.modules if name.partition(".")[0] == "scripts"]:
            del sys.modules[name]
        sys.modules["scripts"] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules["scripts"])
        except BaseException:
            del sys.modules["scripts"]
            raise
    return sys.modules["scripts"]
