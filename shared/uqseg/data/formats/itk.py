"""MetaImage and NRRD files."""

import math
import re
from pathlib import Path

import numpy as np

from ..scan import LPS_TO_RAS, SIMULATED, Header, Origin, volume_grid
from .colour import grey_of
from .names import suffix_of
from .nifti import BEST_COMPRESSION

_NOTE_KEY = "Description"
_POINTERS = {".mhd": r"ElementDataFile\s*=\s*(.*\S)", ".nhdr": r"data ?file:\s*(.*\S)"}
_UNITS = {"m": "meter", "um": "micron", "µm": "micron", "micron": "micron", "microns": "micron", "mm": "mm", "": "mm"}


def detached_data(path: Path) -> list[Path]:
    """The file that holds the voxels of a header that only points to them."""
    pattern = _POINTERS.get(suffix_of(path))
    pointer = pattern and re.search(pattern, path.read_text(errors="surrogateescape"))
    return [path.parent / pointer[1]] if pointer and (path.parent / pointer[1]).is_file() else []


def open_itk(path: Path) -> Header:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    # ITK itself would go by a suffix in lower case.
    reader.SetImageIO("MetaImageIO" if suffix_of(path).startswith(".mh") else "NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    axes = reader.GetDimension()
    spatial = min(axes, 3)
    steps = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]

    def load() -> np.ndarray:
        data = detached_data(path) if suffix_of(path) in _POINTERS else [path]
        if data and math.prod(reader.GetSize()) > data[0].stat().st_size * BEST_COMPRESSION:
            raise EOFError
        voxels = sitk.GetArrayFromImage(reader.Execute())
        return (voxels if reader.GetNumberOfComponents() == 1 else grey_of(path, voxels)).T

    origin = Origin(simulated=reader.HasMetaDataKey(_NOTE_KEY) and SIMULATED in reader.GetMetaData(_NOTE_KEY))
    return Header(volume_grid(path, reader.GetSize(), LPS_TO_RAS @ affine, _unit(path)), load, origin)


def _unit(path: Path) -> str:
    """NRRD can name a unit, which ITK passes over."""
    with path.open("rb") as stream:
        header = stream.read(4096).partition(b"\n\n")[0].decode(errors="replace")
    named = re.search(r'^(?:space )?units: *"([^"]*)"', header, re.MULTILINE)
    return _UNITS.get(named[1], "unknown") if named else "mm"


def write_metaimage(path: Path, voxels: np.ndarray, spacing: tuple[float, ...], *, note: str = "") -> None:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing)
    image.SetMetaData(_NOTE_KEY, note)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))
