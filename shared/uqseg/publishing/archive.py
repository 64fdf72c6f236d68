"""`uqseg zoo`: a self-contained bundle with one trained model, as a folder and a zip file."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo, is_zipfile
from zlib import crc32

import yaml

from ..bundles import find_bundle, metadata_of, name_of
from ..console import log
from ..errors import UqsegError
from ..files import as_path, check_writable, read_json, replacing, sha256, write_json, write_text
from ..model import CALIBRATION, RECORD, WEIGHTS, Model
from ..staging import checked_segmenter, copy_files, stage_bundle
from .card import write_card

_NO_URL = "https://example.org/where-you-upload-it"
_LARGEST_IN_GIT = 1 << 20  # The zoo's limit
_PUBLIC_PROVENANCE = (
    *("date", "versions", "patients", "groups", "class_voxels", "epochs", "steps_per_epoch", "best_epoch"),
    *("val_dice", "members", "settings", "processes"),
)


def run_zoo(
    bundle: str, *, model_dir: Any = None, output_dir: Any = "dist", url: Any = None, preset: Any = (), **options: Any
) -> None:
    """
    Args:
        url: of the folder where the weights will be.
        options: those of prediction, which become the archive's defaults.
    """
    root, folder = find_bundle(bundle), as_path(output_dir)
    if url is not None and not str(url).startswith(("https://", "http://")):
        raise UqsegError(f"--url is {url!r}, but must be the https:// address of the folder that will hold {WEIGHTS}.")
    check_writable(folder, "--output_dir")
    segmenter = checked_segmenter(root, model_dir, preset, options)
    target = folder / name_of(root)
    archive = folder / f"{target.name}_v{metadata_of(root)['version']}.zip"
    _check_replaceable(target)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, target.name)
        stage_bundle(root, draft, segmenter, preset, options)
        copy_files(Path(__file__).parents[1], draft / "uqseg", "*.py", "py.typed", "templates/*")
        shutil.copyfile(root / "LICENSE", draft / "LICENSE")
        _copy_model(segmenter.model, draft / "models")
        write_card(draft, segmenter)
        _list_large_files(draft, str(url or _NO_URL))
        _zip(draft, archive)
        if target.exists():
            target.rename(Path(scratch, "earlier"))
        draft.rename(target)
    if not segmenter.calibration.fit:
        log.info(f"The archive's results will not be calibrated. {segmenter.calibration.why_not}")
    if not url:
        log.info("large_files.yml has a placeholder for the weights' address. Give --url before you submit it.")
    log.info(f"Staged: {target}\nArchive: {archive}")


def _copy_model(model: Model, folder: Path) -> None:
    """Without `splits.json` and the folds, which name cases, and without the record of options."""
    record = read_json(model.folder / RECORD)
    record["provenance"] = {key: model.provenance[key] for key in _PUBLIC_PROVENANCE if key in model.provenance}
    write_json(folder / RECORD, record)
    for name in (WEIGHTS, CALIBRATION):
        if (model.folder / name).is_file():
            shutil.copyfile(model.folder / name, folder / name)


def _list_large_files(root: Path, url: str) -> None:
    large = [
        {
            "path": f"models/{path.name}",
            "url": f"{url.rstrip('/')}/{path.name}",
            "hash_val": sha256(path),
            "hash_type": "sha256",
        }
        for path in sorted((root / "models").iterdir())
        if path.name == WEIGHTS or path.stat().st_size > _LARGEST_IN_GIT
    ]
    write_text(root / "large_files.yml", yaml.safe_dump({"large_files": large}, sort_keys=False))


def _check_replaceable(target: Path) -> None:
    """Only what an archive beside it holds. Someone may have edited the card, or trained or predicted there."""
    staged = set()
    for archive in filter(is_zipfile, target.parent.glob(f"{target.name}_v*.zip")):
        with ZipFile(archive) as zipped:
            staged |= {(target.parent / entry.filename, entry.CRC) for entry in zipped.infolist()}
    for path in filter(Path.is_file, [target, *target.rglob("*")]):
        if path.suffix != ".pyc" and (path, crc32(path.read_bytes())) not in staged:
            raise UqsegError(
                f"Staging would delete {path}, which no archive beside it holds. "
                f"Move or delete {target}, or choose another --output_dir."
            )


def _zip(root: Path, archive: Path) -> None:
    """Equal contents give equal archives."""
    with replacing(archive) as draft, ZipFile(draft, "w") as zipped:
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            entry = ZipInfo(path.relative_to(root.parent).as_posix())
            entry.external_attr = 0o100644 << 16
            zipped.writestr(entry, path.read_bytes(), ZIP_DEFLATED, compresslevel=1)
