"""Sorting DICOM files into scans."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ... import privacy
from ...errors import UqsegError
from .names import DICOM, natural_order, suffix_of

# Results, annotations and photographs that exports hold beside the scans.
NOT_SCANS = {"SEG", "SR", "PR", "KO", "DOC", "RTSTRUCT", "OP", "OPM", "OPV", "OPTENF", "OPTBSV", "XC"}
_PARAMETRIC_MAP, _DIRECTORY = "1.2.840.10008.5.1.4.1.1.30", "1.2.840.10008.1.3.10"
_TAGS = [
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "ConcatenationUID", "SeriesNumber", "Modality"),
    *("Rows", "NumberOfFrames", "PatientID", "PatientName", "PatientBirthDate"),
]


@dataclass(frozen=True)
class Series:
    """One scan's files. `path` is its only file or their folder, and `patient` a hash of the ID."""

    path: Path
    files: tuple[Path, ...]
    number: str = ""
    patient: str = ""


class _Scan(NamedTuple):
    """What the files of one scan have in common. It is `sliced` if it may have several."""

    identity: str
    sliced: bool
    number: str
    patient_id: str


Instances = dict[Path, str]  # Each file's UID


def is_dicom(path: Path) -> bool:
    if suffix_of(path):
        return suffix_of(path) in DICOM
    try:
        with path.open("rb") as stream:
            start = stream.read(132)
    except (OSError, ValueError):
        return False
    # Old files have no preamble, and begin with the first elements of group 8.
    return start[128:] == b"DICM" or (
        start[:4] in (b"\x08\0\0\0", b"\x08\0\x05\0", b"\x08\0\x08\0") and not path.suffix
    )


def read_header(file: Path, tags: Sequence[str] | None = None, *, pixels: bool = False) -> Any:
    """It also notes the files and folders that bear the patient's name."""
    import pydicom

    try:
        header = pydicom.dcmread(file, stop_before_pixels=not pixels, force=True, specific_tags=tags)
        privacy.hide(file.parts[1:], name=str(header.get("PatientName") or ""), birth_date=_birth_date(header))
        if not (header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")):
            raise ValueError("no SOP class")
    except Exception as error:
        raise damaged(file) from error
    if "TransferSyntaxUID" not in header.file_meta:
        header.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return header


def _birth_date(header: Any) -> str:
    # As bytes, since pydicom would quote a malformed date in a warning.
    value = getattr(header.get_item("PatientBirthDate"), "value", None) or ""
    return value.decode("ascii", "replace") if isinstance(value, bytes) else str(value)


def damaged(file: Path) -> UqsegError:
    return UqsegError(f"Cannot read {file}: it is damaged or cut short. Copy or export it again.")


def find_series(files: Sequence[Path]) -> list[Series]:
    """A multi-frame file is a scan of its own. A damaged file joins the series beside it, which it may belong to."""
    groups: dict[tuple[Path, _Scan], Instances] = defaultdict(dict)
    broken = []
    for file in files:
        try:
            header = read_header(file, _TAGS)
            if _is_scan(header):
                groups[file.parent, _scan_of(file, header)][file] = str(header.get("SOPInstanceUID"))
        except Exception:  # pydicom parses each element when it is used, and fails in many ways.
            broken.append(file)

    found = []
    for scan, instances in _joined(groups):
        folders = {file.parent for file in instances}
        held = natural_order([*instances, *(file for file in broken if scan.sliced and file.parent in folders)])
        patient = scan.patient_id and f"dicom-{privacy.pseudonym(scan.patient_id)}"
        found.append(Series(Path(os.path.commonpath(held)), tuple(held), scan.number, patient))
    taken = {file for series in found for file in series.files}
    return sorted([*found, *(Series(file, (file,)) for file in broken if file not in taken)], key=lambda s: s.files)


def _is_scan(header: Any) -> bool:
    kind = header.file_meta.get("MediaStorageSOPClassUID") or header.SOPClassUID
    if header.get("Modality") in NOT_SCANS or kind in (_PARAMETRIC_MAP, _DIRECTORY):
        return False
    if "Rows" not in header and ("Image Storage" in kind.name or "SeriesInstanceUID" not in header):
        raise ValueError("cut short")
    return "Rows" in header


def _scan_of(file: Path, header: Any) -> _Scan:
    sliced = int(header.get("NumberOfFrames") or 1) == 1 or "ConcatenationUID" in header
    series = header.get("ConcatenationUID") or header.get("SeriesInstanceUID") or file.parent
    number = header.get("SeriesNumber")
    number = str(int(number)) if isinstance(number, int) else ""  # It becomes part of a folder's name.
    return _Scan(str(series if sliced else file), sliced, number, str(header.get("PatientID") or "").strip())


def _joined(groups: dict[tuple[Path, _Scan], Instances]) -> list[tuple[_Scan, Instances]]:
    """A series may be spread over folders. One that repeats another's instances is a copy, and a scan of its own."""
    joined: dict[_Scan, list[Instances]] = defaultdict(list)
    for (_, scan), instances in groups.items():
        uids = set(instances.values())
        if rest := next((other for other in joined[scan] if uids.isdisjoint(other.values())), None):
            rest.update(instances)
        else:
            joined[scan].append(instances)
    return [(scan, instances) for scan, copies in joined.items() for instances in copies]
