"""Reading and writing image files. Voxels are always (x, y, z), and affines RAS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...errors import UqsegError
from ..scan import Grid, Header, Scan, check_size
from . import dicom, itk, nifti, pictures, vendors
from .dicom_series import find_series, is_dicom
from .itk import write_metaimage
from .names import ITK, NIFTI, PICTURES, SUFFIXES, VENDORS, files_beneath, natural_order, stem_of, suffix_of
from .nifti import write_nifti

__all__ = [
    "SUFFIXES",
    "checked_voxels",
    "files_of",
    "read_grid",
    "read_scan",
    "stem_of",
    "suffix_of",
    "write_metaimage",
    "write_nifti",
]


def files_of(path: Path, files: Sequence[Path] = ()) -> list[Path]:
    """Every file of one scan, with those that hold the voxels last. A folder is a DICOM series or a stack of pictures.

    Args:
        files: those that discovery has already found for it.
    """
    if files:
        return list(files)
    if not path.is_dir():
        with _reading(path):
            return [path, *itk.detached_data(path)]
    beneath = files_beneath(path)
    series = find_series([file for file in beneath if is_dicom(file)])
    if len(series) > 1:
        raise UqsegError(
            f"{path} holds several DICOM series or volumes ({len(series)}), where one is expected. "
            "Give each a folder of its own, or give this folder as DATA to get a case for each."
        )
    stack = natural_order(file for file in beneath if suffix_of(file) in PICTURES and file.parent == path)
    if not (series or stack):
        raise UqsegError(f"{path} holds neither a DICOM series nor pictures. Name the scan's file.")
    return list(series[0].files) if series else stack


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise UqsegError(f"{path} does not exist. Correct the path.")
    try:
        yield
    except UqsegError:
        raise
    except MemoryError as error:
        raise UqsegError(f"{path} is too large for this machine's memory. Crop it, or use more memory.") from error
    except PermissionError as error:
        raise UqsegError(f"Cannot read {path} ({error.strerror}). Change its permissions.") from error
    except Exception as error:
        # Each library fails in its own ways on a damaged file, and some quote the header, with the patient in it.
        raise UqsegError(
            f"Cannot read {path}: it or its data file is damaged, cut short or missing. Copy or export it again."
        ) from error


def _open(path: Path, files: Sequence[Path], is_label: bool) -> Header:
    files = files_of(path, files)
    suffix = suffix_of(files[0])
    with _reading(path):
        if suffix in NIFTI:
            header = nifti.open_nifti(path)
        elif suffix in ITK:
            header = itk.open_itk(path)
        elif suffix in VENDORS:
            header = vendors.open_vendor_file(path)
        elif is_dicom(files[0]):
            header = dicom.open_dicom(path, files)
        elif suffix in PICTURES:
            header = pictures.open_pictures(path, files, is_label)
        else:
            raise UqsegError(
                f"{path} is not in a format that uqseg reads. Convert it to one of: {', '.join(SUFFIXES)}."
            )
    check_size(path, header.grid.shape)
    return header


def read_grid(path: Path, files: Sequence[Path] = ()) -> Grid:
    """A scan's geometry, from its headers alone."""
    return _open(path, files, False).grid


def read_scan(path: Path, files: Sequence[Path] = (), *, is_label: bool = False) -> Scan:
    header = _open(path, files, is_label)
    with _reading(path):
        voxels = header.load().reshape(header.grid.shape)
    return Scan(path, checked_voxels(path, voxels), header.grid, header.origin)


def checked_voxels(path: Path, voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype.kind not in "buif":
        raise UqsegError(f"{path} holds {voxels.dtype} values. Save it with one real number a voxel.")
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        raise UqsegError(f"{path} holds NaN or infinite values. Replace them, or export the scan again.")
    return voxels
