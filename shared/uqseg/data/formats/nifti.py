"""NIfTI files."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from ...errors import UqsegError
from ...files import replacing
from ..scan import SIMULATED, Grid, Header, Origin, volume_grid
from .colour import grey_of

BEST_COMPRESSION = 1032  # Of gzip, by its format


def open_nifti(path: Path) -> Header:
    image: Any = nib.load(path, mmap=False)
    packed = path.suffix.lower() == ".gz"
    unit = image.header.get_xyzt_units()[0]
    # Many programs leave the unit unset and mean mm.
    if unit == "unknown" and not np.allclose(image.header.get_zooms()[:3], 1):
        unit = "mm"

    def load() -> np.ndarray:
        promised = math.prod(image.shape) * image.get_data_dtype().itemsize
        if promised > path.stat().st_size * (BEST_COMPRESSION if packed else 1):
            raise UqsegError(f"Cannot read {path}: it is cut short, far below its shape {image.shape}. Copy it again.")
        with igzip.open(path) if packed else path.open("rb") as stream:
            files = {"image": nib.FileHolder(fileobj=stream)}
            voxels = np.asarray(type(image).from_file_map(files, mmap=False).dataobj)
            stream.read()  # The checksum comes last.
        if voxels.dtype.names:
            return grey_of(path, np.stack([voxels[colour] for colour in "RGB"], -1))
        return voxels

    origin = Origin(simulated=SIMULATED in str(image.header["descrip"]))
    return Header(volume_grid(path, image.shape, image.affine, unit), load, origin)


def write_nifti(path: Path, voxels: np.ndarray, grid: Grid, *, note: str = "") -> None:
    """Write (x, y, z), or (x, y, z, classes), on a scan's grid, as `.nii.gz`."""
    image = nib.Nifti1Image(voxels[:, :, 0] if grid.flat and voxels.ndim == 3 else voxels, grid.affine)
    image.set_sform(grid.affine, code="scanner")
    image.set_qform(grid.affine, code="scanner")
    image.header.set_xyzt_units(grid.unit)
    image.header["descrip"] = note
    # ISA-L compresses several times faster than zlib. Without a name and a time, equal images give equal files.
    with replacing(path) as draft, draft.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        image.to_stream(stream)
