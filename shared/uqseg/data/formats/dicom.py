"""Reading one DICOM scan: a series of files, or a multi-frame file."""

import math
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...errors import UqsegError
from ..scan import Header, Origin, check_size
from .colour import grey_of
from .dicom_geometry import Frame, arrange
from .dicom_series import NOT_SCANS, damaged, read_header
from .itk import alone_in_itk

# 12-bit and lossless JPEG. ITK decodes them, and pydicom only with a plug-in under the GPL.
_FOR_ITK = {"1.2.840.10008.1.2.4.51", "1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70"}
_PIXEL_GROUP = 0x0028


def open_dicom(path: Path, files: Sequence[Path]) -> Header:
    headers: dict[Any, tuple[Path, Any]] = {}
    for file in files:
        header = read_header(file)
        if header.get("Modality") in NOT_SCANS:
            raise UqsegError(f"{file} is a DICOM {header.Modality} object, and no scan. Give the OCT or MR series.")
        if "Rows" not in header or "Columns" not in header:
            raise damaged(file)
        if "MOSAIC" in (header.get("ImageType") or []) and len(files) > 1:
            raise UqsegError(f"{path} holds several volumes, as mosaics. Give one volume of plain slices.")
        # A slice that was exported twice counts once. Some anonymisers give all slices one UID.
        identity = [header.get(keyword) for keyword in ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")]
        headers.setdefault(str(identity) if all(identity[:2]) else file, (file, header))
    counts = [int(header.get("NumberOfFrames") or 1) for _, header in headers.values()]
    check_size(path, (header.Columns, header.Rows, sum(counts)))
    for (file, _), count in zip(headers.values(), counts, strict=True):
        if count > file.stat().st_size:
            raise damaged(file)
    stored = [
        Frame(file, index, header)
        for (file, header), count in zip(headers.values(), counts, strict=True)
        for index in range(count)
    ]
    stored.sort(key=_stored_order)
    frames, grid = arrange(path, stored)
    reordered = any(frame is not other for frame, other in zip(frames, stored, strict=True))
    places = tuple((frame.file, frame.index) for frame in frames)
    origin = Origin(modality=str(header.get("Modality") or ""), framed=True, dicom_frames=places, reordered=reordered)
    return Header(grid, lambda: _voxels(frames), origin)


def _stored_order(frame: Frame) -> tuple[int, ...]:
    keywords = "InstanceNumber", "ConcatenationFrameOffsetNumber"
    return tuple(int(frame.header.get(keyword) or 0) for keyword in keywords)


def _voxels(frames: Sequence[Frame]) -> np.ndarray:
    pixels = {file: _pixels(file) for file in dict.fromkeys(frame.file for frame in frames)}
    voxels = np.stack([pixels[frame.file][frame.index] for frame in frames])
    slopes, intercepts = (
        np.array([frame.get("PixelValueTransformationSequence", keyword) or default for frame in frames], np.float32)
        for keyword, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    if (slopes != 1).any() or intercepts.any():
        voxels = voxels.astype(np.float32) * slopes[:, None, None] + intercepts[:, None, None]
    if frames[0].header.get("PhotometricInterpretation") == "MONOCHROME1":  # Its lowest value is white.
        voxels = voxels.max() - voxels.astype(np.float32)
    return voxels.T


def _pixels(file: Path) -> np.ndarray:
    """(frames, rows, columns), as stored."""
    data = read_header(file, pixels=True)
    syntax, shape = data.file_meta.TransferSyntaxUID, (int(data.get("NumberOfFrames") or 1), data.Rows, data.Columns)
    if data.get("PhotometricInterpretation") == "PALETTE COLOR":
        raise UqsegError(f"{file} is a picture in palette colours. Export the scan in grey.")
    try:
        pixels = _decoded_by_itk(data) if syntax in _FOR_ITK else data.pixel_array
    except NotImplementedError as error:
        raise UqsegError(
            f"{file} is compressed as {syntax.name}, which uqseg cannot decode. Export it plain."
        ) from error
    except (AttributeError, RuntimeError, ValueError) as error:
        raise damaged(file) from error
    # The bits above the stored ones may hold anything, and only pydicom 3 clears them.
    if not syntax.is_compressed and (spare := int(data.BitsAllocated - data.get("BitsStored", data.BitsAllocated))) > 0:
        pixels = (pixels << spare) >> spare
    return (pixels if pixels.size == math.prod(shape) else grey_of(file, pixels)).reshape(shape)


@alone_in_itk()
def _decoded_by_itk(data: Any) -> np.ndarray:
    """ITK gets the pixels alone, since it refuses or rescales by what else the header holds."""
    import pydicom
    import SimpleITK as sitk

    bare = pydicom.dataset.FileDataset(
        "", data.group_dataset(_PIXEL_GROUP), file_meta=data.file_meta, preamble=bytes(128)
    )
    for keyword in ("RescaleSlope", "RescaleIntercept", "PixelSpacing"):
        bare.pop(keyword, None)
    if bare.PhotometricInterpretation == "MONOCHROME1":
        bare.PhotometricInterpretation = "MONOCHROME2"
    # A multi-frame secondary capture needs no geometry.
    bare.SOPClassUID = bare.file_meta.MediaStorageSOPClassUID = "1.2.840.10008.5.1.4.1.1.7.3"
    bare.add(data["PixelData"])
    if pydicom.__version__.startswith("2."):  # MONAI Label's
        bare.is_implicit_VR = False
    with TemporaryDirectory() as folder:
        bare.save_as(Path(folder, "pixels.dcm"))
        return sitk.GetArrayFromImage(sitk.ReadImage(str(Path(folder, "pixels.dcm")), imageIO="GDCMImageIO"))
