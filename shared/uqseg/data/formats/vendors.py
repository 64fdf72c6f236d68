"""Heidelberg's and Topcon's own OCT files, through eyepy and panimg."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import UqsegError
from ..scan import Header, Origin, check_size, unplaced_grid
from .dicom_geometry import is_raster, several_volumes
from .names import suffix_of

_ORIGIN = Origin(modality="OPT", framed=True)
_CIRCLE_AND_STAR = (2, 5)  # Heidelberg's numbers for these scan patterns
_E2E_IMAGE, _E2E_B_SCAN_FACTS = 1073741824, 10004
_FDA_VOLUME = 2


def open_vendor_file(path: Path) -> Header:
    try:
        return {".vol": _open_vol, ".e2e": _open_e2e, ".fda": _open_fda}[suffix_of(path)](path)
    except ImportError as error:
        raise UqsegError(
            f"{path} needs the vendors' readers. In uqseg's folder, run: pip install -e '.[vendors]'"
        ) from error


def _is_volume(pattern: int, b_scans: list[Any]) -> bool:
    starts = np.array([(b_scan.start_x, b_scan.start_y) for b_scan in b_scans])
    ends = np.array([(b_scan.end_x, b_scan.end_y) for b_scan in b_scans])
    return pattern not in _CIRCLE_AND_STAR and is_raster(starts, ends)


def _open_vol(path: Path) -> Header:
    from eyepy.core.utils import from_vol_intensity
    from eyepy.io.he.vol_reader import vol_format

    with path.open("rb") as stream:
        version, width, count, depth = struct.unpack("<12s3I", stream.read(24))
    if not version.startswith((b"HSF-OCT", b"ep-v")):
        raise UqsegError(f"{path} is not a Heidelberg raw export. Export it again from HEYEX.")
    check_size(path, (width, depth, count))
    if 4 * width * depth * count > path.stat().st_size:
        raise EOFError
    file = vol_format.parse_file(path)
    spacing = file.scale_x, file.scale_y, file.distance
    grid = unplaced_grid((width, depth, count), spacing, irregular=not _is_volume(file.scan_pattern, file.bscans))
    # The file holds linear intensities, and viewers and other exports show their logarithm.
    return Header(grid, lambda: np.stack([from_vol_intensity(b.data.copy()) for b in file.bscans]).T, _ORIGIN)


def _open_e2e(path: Path) -> Header:
    """panimg finds the file's entries even where eyepy cannot follow its directory, and eyepy parses them."""
    from eyepy.core.utils import from_e2e_intensity
    from eyepy.io.he.e2e_format import containerheader_format, datacontainer_format
    from panimg.contrib.oct_converter.readers import E2E

    series: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
    facts: dict[tuple[int, ...], dict[int, Any]] = defaultdict(dict)
    with path.open("rb") as stream:
        for position in E2E(path).find_data_chunks(stream):
            stream.seek(position)
            entry = containerheader_format.parse_stream(stream)
            key, is_b_scan = (entry.patient_id, entry.study_id, entry.series_id), entry.ind == 1
            stream.seek(position)
            if int(entry.type) == _E2E_B_SCAN_FACTS:
                facts[key][entry.slice_id] = datacontainer_format.parse_stream(stream).item
            elif int(entry.type) == _E2E_IMAGE and is_b_scan:
                stream.seek(position + containerheader_format.sizeof())
                series[key][entry.slice_id] = _e2e_b_scan(stream)
    if len(series) > 1:
        raise several_volumes(path, f"it has {len(series)} series")
    if not series:
        raise UqsegError(f"{path} holds no B-scans. Export an OCT series.")
    ((only, b_scans),) = series.items()
    lines = [facts[only][index] for index in sorted(facts[only])]
    if len(set(np.diff(sorted(b_scans)))) > 1 or (lines and lines[0].n_bscans > len(b_scans)):
        raise UqsegError(f"{path} has a missing slice: only {len(b_scans)} of its B-scans are in it. Export it again.")
    voxels = np.stack([from_e2e_intensity(b_scans[index]) for index in sorted(b_scans)]).T
    # It gives the lateral positions in degrees, and their size on the retina depends on the eye.
    grid = unplaced_grid(voxels.shape, irregular=bool(lines) and not _is_volume(lines[0].scan_pattern, lines))
    return Header(grid, lambda: voxels, _ORIGIN)


def _e2e_b_scan(stream: BinaryIO) -> np.ndarray:
    """Unsigned 16-bit floats. Both libraries read the 10 bits of the fraction backwards, which adds noise."""
    depth, width = struct.unpack("<12x2I", stream.read(20))
    coded = np.fromfile(stream, "<u2", min(depth * width, 1 << 28)).reshape(depth, width).astype(np.int32)
    return np.ldexp(1 + (coded & 1023) / 1024, (coded >> 10) - 63).astype(np.float32)


def _open_fda(path: Path) -> Header:
    from panimg.contrib.oct_converter.readers import FDA

    file = FDA(path)
    with path.open("rb") as stream:
        stream.seek(file.chunk_dict[b"@IMG_JPEG"][0])
        pattern, _, _, *shape = struct.unpack("<B5I", stream.read(21))
        spacing = None
        if place := file.chunk_dict.get(b"@PARAM_SCAN_04"):
            stream.seek(place[0])
            width, height, depth_step = struct.unpack("<12x3d", stream.read(36))
            spacing = width / shape[0], depth_step / 1000, height / shape[2]
    grid = unplaced_grid(shape, spacing, irregular=pattern != _FDA_VOLUME)
    return Header(grid, lambda: np.array(file.read_oct_volume().volume, np.float32).T, _ORIGIN)
