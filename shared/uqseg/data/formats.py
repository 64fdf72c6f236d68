"""Reading and writing image files. Voxels are always (x, y, z), and affines RAS."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal.igzip import IGzipFile
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from PIL import Image

from ..errors import UqsegError
from ..files import replacing
from .scan import SIMULATED, Grid, Scan

NIFTI = (".nii.gz", ".nii")
ITK = (".mhd", ".mha", ".nrrd")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
SUFFIXES = NIFTI + ITK + PICTURES

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_NOTE_KEY = "Description"


def suffix_of(path: Path) -> str:
    """The file's image suffix in lower case, or "" if it has none that we read."""
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def data_file(path: Path) -> Path:
    """The file that holds a scan's voxels. A MetaImage header only points to it."""
    if suffix_of(path) == ".mhd":
        with _reading(path):
            pointer = re.search(r"ElementDataFile\s*=\s*(.*\S)", path.read_text(errors="surrogateescape"))
        if pointer and (path.parent / pointer[1]).is_file():
            return path.parent / pointer[1]
    return path


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise UqsegError(f"{path} does not exist. Correct the path.")
    if not suffix_of(path):
        raise UqsegError(f"{path} is not in a format that uqseg reads. Convert it to one of: {', '.join(SUFFIXES)}.")
    try:
        yield
    except RuntimeError as error:
        # ITK's own message ends in a stale errno, such as "No such file" for a file that is cut short.
        raise UqsegError(f"Cannot read {path}: it or its data file is damaged or missing. Copy it again.") from error
    except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise UqsegError(f"Cannot read {path} ({cause}). It may be cut short; copy or export it again.") from error


def read_grid(path: Path) -> Grid:
    """A file's geometry, from its header alone."""
    with _reading(path):
        if suffix_of(path) in NIFTI:
            return _nifti_grid(path, nib.load(path))
        if suffix_of(path) in ITK:
            return _itk_grid(path, _itk_reader(path))
        with Image.open(path) as picture:
            if getattr(picture, "n_frames", 1) > 1:
                raise UqsegError(f"{path} holds several pages. Convert it to NIfTI, or save one file a page.")
            # ITK gives pictures this affine, so Slicer and ITK-SNAP lay our masks over them.
            return Grid((*picture.size, 1), _LPS_TO_RAS, unit="unknown", flat=True)


def read_scan(path: Path, *, is_label: bool = False) -> Scan:
    grid = read_grid(path)
    with _reading(path):
        if suffix_of(path) in NIFTI:
            image: Any = nib.load(path, mmap=False)
            voxels, note = np.asarray(image.dataobj), str(image.header["descrip"])
        elif suffix_of(path) in ITK:
            import SimpleITK as sitk

            image = _itk_reader(path).Execute()
            voxels = sitk.GetArrayFromImage(image).T
            note = image.GetMetaData(_NOTE_KEY) if image.HasMetaDataKey(_NOTE_KEY) else ""
        else:
            voxels, note = _picture_values(path, is_label).T, ""
    if voxels.dtype.kind not in "buif":
        raise UqsegError(f"{path} holds {voxels.dtype} values. Save it with one real number a voxel.")
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        raise UqsegError(f"{path} holds NaN or infinite values. Replace them, or export the scan again.")
    return Scan(path, voxels.reshape(grid.shape), grid, simulated=SIMULATED in note)


def _grid(path: Path, shape: tuple[int, ...], affine: np.ndarray, unit: str) -> Grid:
    if len(shape) < 2 or np.prod(shape[3:]) != 1:
        raise UqsegError(f"{path} has shape {shape}, but must be one 2D or 3D image. Save each in its own file.")
    if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise UqsegError(f"{path} has a header with an impossible geometry. Export it again.")
    return Grid((*shape, 1)[:3], affine, unit, flat=len(shape) == 2)


def _nifti_grid(path: Path, image: Any) -> Grid:
    unit = image.header.get_xyzt_units()[0]
    # Many programs leave the unit unset and mean mm.
    if unit == "unknown" and not np.allclose(image.header.get_zooms()[:3], 1):
        unit = "mm"
    return _grid(path, image.shape, image.affine, unit)


def _itk_reader(path: Path) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _itk_grid(path: Path, reader: Any) -> Grid:
    if reader.GetNumberOfComponents() != 1:
        raise UqsegError(f"{path} holds {reader.GetNumberOfComponents()} values a voxel. Save it as a grey image.")
    axes = reader.GetDimension()
    spatial = min(axes, 3)
    steps = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    return _grid(path, reader.GetSize(), _LPS_TO_RAS @ affine, "mm")


def _picture_values(path: Path, is_label: bool) -> np.ndarray:
    with Image.open(path) as picture:
        if len(picture.getbands()) == 1 and (is_label or picture.mode != "P"):
            return np.array(picture)
        if is_label and np.ptp(np.asarray(picture.convert("RGB")), axis=2).any():
            raise UqsegError(f"{path} is a coloured mask. Save it as a grey PNG with one value for each class.")
        return np.array(picture.convert("L"))


def write_nifti(path: Path, voxels: np.ndarray, grid: Grid, *, note: str = "") -> None:
    """Write (x, y, z), or (x, y, z, classes), on a scan's grid, as `.nii.gz`."""
    image = nib.Nifti1Image(voxels[:, :, 0] if grid.flat and voxels.ndim == 3 else voxels, grid.affine)
    image.set_sform(grid.affine, code="scanner")
    image.set_qform(grid.affine, code="scanner")
    image.header.set_xyzt_units(grid.unit)
    image.header["descrip"] = note
    # ISA-L compresses several times faster than zlib. Without a name and a time, equal images give equal files.
    with replacing(path) as draft, draft.open("wb") as file, IGzipFile("", "wb", 1, file, mtime=0) as stream:
        image.to_stream(stream)


def write_metaimage(path: Path, voxels: np.ndarray, spacing: tuple[float, ...], *, note: str = "") -> None:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing)
    image.SetMetaData(_NOTE_KEY, note)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))
