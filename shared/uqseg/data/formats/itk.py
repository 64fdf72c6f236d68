"""MetaImage and NRRD files."""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import numpy as np

from ..scan import LPS_TO_RAS, SIMULATED, Grid, Header, Origin, volume_grid
from .colour import grey_of
from .names import suffix_of
from .nifti import BEST_COMPRESSION

_NOTE_KEY = "Description"
_POINTERS = {".mhd": r"ElementDataFile\s*=\s*(.*\S)", ".nhdr": r"data ?file:\s*(.*\S)"}
_UNITS = {"m": "meter", "um": "micron", "µm": "micron", "micron": "micron", "microns": "micron", "mm": "mm", "": "mm"}
_IN_ITK = Lock()


@contextmanager
def alone_in_itk() -> Iterator[None]:
    """For every use of SimpleITK, which can crash the process when two threads are the first to use a part of it."""
    with _IN_ITK:
        yield


def detached_data(path: Path) -> list[Path]:
    """The file that holds the voxels of a header that only points to them."""
    pattern = _POINTERS.get(suffix_of(path))
    pointer = pattern and re.search(pattern, path.read_text(errors="surrogateescape"))
    return [path.parent / pointer[1]] if pointer and (path.parent / pointer[1]).is_file() else []


@alone_in_itk()
def open_itk(path: Path) -> Header:
    import SimpleITK as sitk

    with path.open("rb") as stream:
        text = stream.read(1 << 16).decode(errors="replace")
    is_meta = suffix_of(path).startswith(".mh")
    if is_meta:
        _check_meta_header(path, text)
    reader = sitk.ImageFileReader()
    # ITK itself would go by a suffix in lower case.
    reader.SetImageIO("MetaImageIO" if is_meta else "NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    axes = reader.GetDimension()
    spatial = min(axes, 3)
    steps = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]

    @alone_in_itk()
    def load() -> np.ndarray:
        data = detached_data(path) if suffix_of(path) in _POINTERS else [path]
        if data and math.prod(reader.GetSize()) > data[0].stat().st_size * BEST_COMPRESSION:
            raise EOFError
        with TemporaryDirectory() as folder:
            if is_meta and data and data != [path] and "%" in data[0].name:
                reader.SetFileName(str(_with_plain_name(text, data[0], Path(folder))))
            voxels = sitk.GetArrayFromImage(reader.Execute())
        return (voxels if reader.GetNumberOfComponents() == 1 else grey_of(path, voxels)).T

    origin = Origin(simulated=reader.HasMetaDataKey(_NOTE_KEY) and SIMULATED in reader.GetMetaData(_NOTE_KEY))
    return Header(volume_grid(path, reader.GetSize(), LPS_TO_RAS @ affine, _unit(text)), load, origin)


def _check_meta_header(path: Path, text: str) -> None:
    """On these faults ITK would end the whole process."""
    source = re.search(_POINTERS[".mhd"], text)
    numbered = source and re.fullmatch(r"[^%]*%\d*d[^%\s]*(\s+\d+){0,2}(\s+[1-9]\d*)?", source[1])
    has_size = re.search(r"NDims\s*=\s*[1-9]\s", text) and "DimSize" in text
    if not (has_size and source and ("%" not in source[1] or numbered or detached_data(path))):
        raise ValueError("not a MetaImage header")


def _with_plain_name(header: str, data: Path, folder: Path) -> Path:
    """ITK takes a % in a data file's name for the pattern of a numbered series, and crashes."""
    shutil.copyfile(data, folder / "data")
    (folder / "scan.mhd").write_text(re.sub(_POINTERS[".mhd"], "ElementDataFile = data", header), encoding="utf-8")
    return folder / "scan.mhd"


def _unit(text: str) -> str:
    """NRRD can name a unit, which ITK passes over."""
    named = re.search(r'^(?:space )?units: *"([^"]*)"', text.partition("\n\n")[0], re.MULTILINE)
    return _UNITS.get(named[1], "unknown") if named else "mm"


@alone_in_itk()
def write_metaimage(path: Path, voxels: np.ndarray, spacing: tuple[float, ...], *, note: str = "") -> None:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing)
    image.SetMetaData(_NOTE_KEY, note)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))


@alone_in_itk()
def nrrd_fields(path: Path) -> dict[str, str]:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


@alone_in_itk()
def write_nrrd(path: Path, voxels: np.ndarray, grid: Grid, *, compress: bool) -> None:
    import SimpleITK as sitk

    affine = LPS_TO_RAS @ grid.affine_mm
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    sitk.WriteImage(image, str(path), compress, 1)
