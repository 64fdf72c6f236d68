"""A mask as a DICOM-SEG and its uncertainty as a parametric map, both referring to the source series."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..data.formats.dicom_series import read_header
from ..data.scan import Scan
from ..files import replacing

SEGMENTATION, UNCERTAINTY = "segmentation.dcm", "uncertainty.dcm"
_REQUIRED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
# The standard lets these be empty, and anonymisers often remove them.
_MAY_BE_EMPTY = ("PatientID", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")
_PERSONAL = ("PatientName", "PatientBirthDate", "ReferringPhysicianName")


def write_dicom_files(
    folder: Path, scan: Scan, mask: np.ndarray, entropy: np.ndarray, names: Sequence[str], description: str
) -> dict[str, str]:
    """Returns, for each of the two files, `written` or why it was not. `mask` holds channel indices."""
    frames = scan.origin.dicom_frames
    if not frames:
        return dict.fromkeys((SEGMENTATION, UNCERTAINTY), "the scan is not DICOM")
    headers = {file: read_header(file) for file in dict.fromkeys(file for file, _ in frames)}
    sources = list(headers.values())
    if missing := next((key for key in _REQUIRED if not all(source.get(key) for source in sources)), None):
        return dict.fromkeys((SEGMENTATION, UNCERTAINTY), f"the source has no {missing}")
    personal = _set_aside_personal(sources)
    for source in sources:
        _share_geometry(source)
        if not scan.grid.placed:
            source.pop("FrameOfReferenceUID", None)  # highdicom would then look for positions in it.
    # highdicom takes frames in the order in which the sources store them.
    place = {file: index for index, file in enumerate(headers)}
    order = sorted(range(len(frames)), key=lambda index: (place[frames[index][0]], frames[index][1]))

    outcomes = {}
    for name, build, voxels in ((SEGMENTATION, _segmentation, mask), (UNCERTAINTY, _parametric_map, entropy)):
        if "FrameOfReferenceUID" not in sources[0] and (name == UNCERTAINTY or len(frames) > 1):
            outcomes[name] = "the source lacks a FrameOfReferenceUID with evenly spaced positions for its frames"
            continue
        try:
            result = build(sources, np.ascontiguousarray(voxels.T[order]), names, _common(description))
        except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
            outcomes[name] = f"highdicom cannot use the source ({' '.join(str(error).split())})"
            continue
        result.SpecificCharacterSet = "ISO_IR 192"
        for element in personal:
            result[element.tag] = element
        with replacing(folder / name) as draft:
            result.save_as(draft)
        outcomes[name] = "written"
    return outcomes


def _share_geometry(source: Any) -> None:
    """Scanners may repeat for each frame what highdicom looks for only among the shared groups."""
    for group in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        for frame in (source.get("PerFrameFunctionalGroupsSequence") or [])[:1]:
            if group in frame:
                source.SharedFunctionalGroupsSequence = source.get("SharedFunctionalGroupsSequence") or [type(frame)()]
                source.SharedFunctionalGroupsSequence[0][group] = frame[group]


def _set_aside_personal(sources: Sequence[Any]) -> list[Any]:
    """An archive needs these to file the results. They go round highdicom, whose warnings and errors quote them."""
    from pydicom import DataElement, config
    from pydicom.datadict import dictionary_VR

    personal = []
    for key in _PERSONAL:
        raw = getattr(sources[0].get_item(key), "value", None) if key.endswith("Date") else sources[0].get(key)
        text = raw.decode("ascii", "replace").strip() if isinstance(raw, bytes) else str(raw or "")
        personal.append(DataElement(key, dictionary_VR(key), text, validation_mode=config.IGNORE))
    for source in sources:
        for key in (*_PERSONAL, *(key for key in _MAY_BE_EMPTY if key not in source)):
            source.add_new(key, dictionary_VR(key), None)
    return personal


def _common(description: str) -> dict[str, Any]:
    import highdicom as hd

    return {
        "series_instance_uid": hd.UID(),
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": "uqseg",
        "manufacturer_model_name": "uqseg",
        "software_versions": __version__,
        "device_serial_number": "none",
        "content_description": description,
    }


def _segmentation(sources: list[Any], mask: np.ndarray, names: Sequence[str], common: dict[str, Any]) -> Any:
    import highdicom as hd
    from pydicom.sr.coding import Code

    category, kind = Code("91723000", "SCT", "Anatomical Structure"), Code("59820001", "SCT", "Blood vessel")
    if list(names) != ["vessel"]:
        category, kind = Code("49755003", "SCT", "Morphologically Abnormal Structure"), Code("79654002", "SCT", "Edema")
    family = Code("123110", "DCM", "Artificial Intelligence")
    algorithm = hd.AlgorithmIdentificationSequence("uqseg", family, __version__)
    segments = [
        hd.seg.SegmentDescription(number, name.replace("\\", "/")[:64], category, kind, "AUTOMATIC", algorithm)
        for number, name in enumerate(names, 1)
    ]
    return hd.seg.Segmentation(
        sources,
        mask,
        "BINARY",
        segments,
        series_number=9001,
        series_description="uqseg segmentation",
        omit_empty_frames=bool(mask.any()),
        **common,
    )


def _parametric_map(sources: list[Any], entropy: np.ndarray, names: Sequence[str], common: dict[str, Any]) -> Any:
    import highdicom as hd
    from pydicom.sr.coding import Code

    highest = float(np.log2(len(names) + 1))
    mapping = hd.pm.RealWorldValueMapping(
        "entropy", "Entropy of the mean prediction", Code("bit", "UCUM", "bit"), (0.0, highest + 1e-3), 1.0, 0.0
    )
    return hd.pm.ParametricMap(
        sources,
        entropy.astype(np.float32, copy=False),
        series_number=9002,
        series_description="uqseg uncertainty",
        contains_recognizable_visual_features=False,
        real_world_value_mappings=[mapping],
        voi_lut_transformations=[hd.VOILUTTransformation(0.5, 1.0, voi_lut_function="LINEAR_EXACT")],
        **common,
    )
