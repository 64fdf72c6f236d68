"""Image files by their names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

NIFTI = (".nii.gz", ".nii")
ITK = (".mhd", ".mha", ".nrrd", ".nhdr")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
DICOM = (".dcm", ".ima")
VENDORS = (".vol", ".e2e", ".fda")
SUFFIXES = NIFTI + ITK + PICTURES + DICOM + VENDORS

_STRAYS = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def suffix_of(path: Path) -> str:
    """The file's image suffix in lower case, or "" if it has none that we read."""
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def files_beneath(folder: Path) -> list[Path]:
    """In a fixed order, without hidden files and our own earlier outputs."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        # A link to a folder above would never end.
        loops = {name for name in folders if here.is_relative_to((here / name).resolve())}
        folders[:] = [name for name in folders if not name.startswith(_STRAYS) and name not in loops]
        if not {"segmentation.nii.gz", "uncertainty.nii.gz"} <= set(names):
            files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files)


def name_parts(path: Path) -> list[str | int]:
    """A stem's text and numbers in turn, beginning with text."""
    parts = re.split(r"(\d+)", stem_of(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def natural_order(files: Iterable[Path]) -> list[Path]:
    """With 2 before 10."""
    return sorted(files, key=lambda file: (name_parts(file), file))
