"""DICOM files as scanners write them, from arrays that are (x, y, z)."""

import highdicom as hd
import nibabel as nib
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from uqseg.results.dicom_files import write_dicom_files

NAME, BIRTH_DATE, PATIENT_ID = "Quillfeather^Ottoline", "19310704", "H-424242"
_TO_LPS = np.diag([-1.0, -1, 1, 1])


def item(**values):
    data = Dataset()
    for key, value in values.items():
        setattr(data, key, value)
    return data


def _numbers(values):
    return [round(float(value), 6) for value in values]


def _geometry(affine, index):
    lps = _TO_LPS @ affine
    sizes = np.linalg.norm(lps[:3, :3], axis=0)
    return {
        "PixelMeasuresSequence": {"PixelSpacing": _numbers(sizes[1::-1]), "SliceThickness": round(sizes[2], 6)},
        "PlaneOrientationSequence": {"ImageOrientationPatient": _numbers((lps[:3, :2] / sizes[:2]).T.ravel())},
        "PlanePositionSequence": {"ImagePositionPatient": _numbers((lps @ [0, 0, index, 1])[:3])},
    }


def _common():
    uids = {key: uid.generate_uid() for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    return uids | {"PatientName": NAME, "PatientBirthDate": BIRTH_DATE, "PatientID": PATIENT_ID, "SeriesNumber": 5}


def _save(path, frames, kind, syntax=None, **values):
    bits = 8 * frames.dtype.itemsize
    data = item(
        **{"SOPClassUID": kind, "SOPInstanceUID": uid.generate_uid(), "InstanceNumber": 1},
        **{"Rows": frames.shape[1], "Columns": frames.shape[2], "SamplesPerPixel": 1},
        **{"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1},
        **{"PixelRepresentation": int(frames.dtype.kind == "i"), "PhotometricInterpretation": "MONOCHROME2"},
    )
    data.update(item(**{key: value for key, value in values.items() if value is not None}))
    data.PixelData = frames.tobytes()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if syntax:
        data.compress(syntax, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, voxels, affine, *, names=None, syntax=None, **values):
    """One file for each slice. By default their names and numbers say nothing about their order."""
    common, files = _common() | {"Modality": "MR"}, []
    numbers = np.random.default_rng(0).permutation(voxels.shape[2])
    for index, number in enumerate(numbers.tolist()):
        place = {key: value for group in _geometry(affine, index).values() for key, value in group.items()}
        path = folder / (names[index] if names else f"I{number}")
        own = common | place | {"InstanceNumber": number + 1} | values
        files.append(_save(path, voxels.T[index : index + 1], uid.MRImageStorage, syntax, **own))
    return files


def save_multi_frame(path, voxels, affine, *, order=None, groups=None, syntax=None, **values):
    """Enhanced MR or, with `Modality="OPT"`, OCT. `groups(index, usual)` changes a frame's functional groups."""
    order = list(range(voxels.shape[2])) if order is None else list(order)
    frames = [(groups or (lambda _, usual: usual))(index, _geometry(affine, index)) for index in order]
    shared = [
        key for key in frames[0] if key != "PlanePositionSequence" and all(f[key] == frames[0][key] for f in frames)
    ]
    values = _common() | {"Modality": "MR", "NumberOfFrames": len(order)} | values
    values["SharedFunctionalGroupsSequence"] = [item(**{key: [item(**frames[0][key])] for key in shared})]
    values["PerFrameFunctionalGroupsSequence"] = [
        item(**{key: [item(**group)] for key, group in frame.items() if key not in shared}) for frame in frames
    ]
    kind = uid.OphthalmicTomographyImageStorage if values["Modality"] == "OPT" else uid.EnhancedMRImageStorage
    return _save(path, voxels.T[order], kind, syntax, **values)


def on_photograph(line, course="LINEAR"):
    """For `groups`: no patient geometry, but `line(index)` as each B-scan's place on a photograph."""

    def groups(index, usual):
        place = {"ReferenceCoordinates": list(map(float, line(index))), "OphthalmicImageOrientation": course}
        return {"PixelMeasuresSequence": usual["PixelMeasuresSequence"], "OphthalmicFrameLocationSequence": place}

    return groups


RASTER = on_photograph(lambda index: [100 + 10 * index, 50, 100 + 10 * index, 450])


def on_grid(path, shape, affine):
    """A SEG's segment numbers or a map's values, put on a grid by nothing but each frame's patient coordinates."""
    data, values = pydicom.dcmread(path), np.zeros(shape, np.float32)
    shared = data.SharedFunctionalGroupsSequence[0]
    for groups, frame in zip(
        data.PerFrameFunctionalGroupsSequence, data.pixel_array.reshape(-1, data.Rows, data.Columns), strict=True
    ):
        to_patient = hd.spatial.PixelToReferenceTransformer(
            image_position=groups.PlanePositionSequence[0].ImagePositionPatient,
            image_orientation=shared.PlaneOrientationSequence[0].ImageOrientationPatient,
            pixel_spacing=shared.PixelMeasuresSequence[0].PixelSpacing,
        )
        rows, columns = np.nonzero(frame)
        indices = nib.affines.apply_affine(np.linalg.inv(_TO_LPS @ affine), to_patient(np.stack([columns, rows], 1)))
        np.testing.assert_allclose(indices, indices.round(), atol=0.02)
        segment = groups.get("SegmentIdentificationSequence") or shared.get("SegmentIdentificationSequence")
        number = segment[0].ReferencedSegmentNumber if segment else 1
        values[tuple(indices.round().astype(int).T)] = frame[rows, columns] * number
    return values


def assert_dicom_results_land_on(scan, folder):
    generator = np.random.default_rng(0)
    mask, entropy = generator.integers(0, 3, scan.grid.shape, np.uint8), generator.random(scan.grid.shape, np.float32)
    mask[:, :, 1] = 0
    assert set(write_dicom_files(folder, scan, mask, entropy, ["IRF", "œdème"], "Test").values()) == {"written"}
    source = pydicom.dcmread(scan.origin.dicom_frames[0][0])
    for name, expected in (("segmentation.dcm", mask), ("uncertainty.dcm", entropy)):
        np.testing.assert_array_equal(on_grid(folder / name, scan.grid.shape, scan.grid.affine), expected)
        result = pydicom.dcmread(folder / name)
        assert result.ReferencedSeriesSequence[0].SeriesInstanceUID == source.SeriesInstanceUID
        for key in ("StudyInstanceUID", "FrameOfReferenceUID", "PatientName", "PatientID"):
            assert result[key] == source[key]
