import nibabel as nib
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dicom_files import (
    BIRTH_DATE,
    PATIENT_ID,
    RASTER,
    assert_dicom_results_land_on,
    on_grid,
    save_multi_frame,
    save_series,
)
from tests.helpers import affines, read_json, voxels
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError
from uqseg.privacy import hide, masked
from uqseg.results.dicom_files import write_dicom_files

VOLUME = np.random.default_rng(0).integers(0, 255, (20, 17, 5), np.uint8)
EYE = np.diag([-0.012, -0.004, -0.12, 1])


@settings(max_examples=8)
@given(affine=affines(), order=st.permutations(range(5)))
def test_results_land_on_any_geometry(tmp_path_factory, affine, order):
    folder = tmp_path_factory.mktemp("dicom")
    save_series(folder / "series", VOLUME, affine)
    for path in (folder / "series", save_multi_frame(folder / "enhanced", VOLUME, affine, order=order)):
        assert_dicom_results_land_on(read_scan(path), folder)


def test_oct_with_patient_geometry(tmp_path):
    assert_dicom_results_land_on(read_scan(save_multi_frame(tmp_path / "oct", VOLUME, EYE, Modality="OPT")), tmp_path)


@pytest.mark.parametrize(("b_scans", "written"), [(1, ["segmentation.dcm"]), (5, [])])
def test_oct_without_it_is_told_what_it_lacks(tmp_path, b_scans, written):
    scan = read_scan(save_multi_frame(tmp_path / "oct", VOLUME[..., :b_scans], EYE, groups=RASTER, Modality="OPT"))
    mask = (scan.voxels > 128).astype(np.uint8)
    outcomes = write_dicom_files(tmp_path, scan, mask, mask / 2, ["fluid"], "Test")
    assert [name for name, outcome in outcomes.items() if "FrameOfReferenceUID" not in outcome] == written
    assert [path.name for path in tmp_path.glob("*.dcm")] == written
    for name in written:
        np.testing.assert_array_equal(pydicom.dcmread(tmp_path / name).pixel_array, mask.T[0])


def test_geometry_that_is_repeated_for_each_frame_and_an_empty_mask(tmp_path):
    def repeated(index, usual):
        for group in usual.values():
            group["ImageComments"] = str(index)
        return usual

    scan = read_scan(save_multi_frame(tmp_path / "enhanced", VOLUME, np.eye(4), groups=repeated))
    assert_dicom_results_land_on(scan, tmp_path)
    assert set(write_dicom_files(tmp_path, scan, 0 * VOLUME, 0.0 * VOLUME, ["vessel"], "Test").values()) == {"written"}


def test_an_oblique_descending_head_from_file_to_files_with_no_name_in_any_report(mra_model, tmp_path, caplog, recwarn):
    head, export = read_scan(mra_model.one_scan), tmp_path / "export"
    affine = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.2, -0.1, 0.15)) @ head.grid.affine * [1, 1, -1, 1]
    save_series(export / f"QUILLFEATHER_OTTOLINE_{BIRTH_DATE}", head.voxels, affine)
    cut = save_multi_frame(export / "Ottoline Quillfeather.MR.6.IMA", head.voxels, affine)
    cut.write_bytes(cut.read_bytes()[:-99])
    nib.save(nib.Nifti1Image(head.voxels, affine), export / "converted.nii")
    caplog.set_level("INFO")

    with pytest.raises(UqsegError, match="cut short") as refusal:
        mra_model.run("predict", export, tmp_path / "out", dicom=True)

    (case,) = (path.parent for path in tmp_path.glob("out/*/segmentation.dcm"))
    mask, other = nib.load(case / "segmentation.nii.gz"), nib.load(tmp_path / "out/converted/segmentation.nii.gz")
    assert np.any(mask.dataobj)
    np.testing.assert_array_equal(on_grid(case / "segmentation.dcm", mask.shape, mask.affine), mask.dataobj)
    np.testing.assert_array_equal(on_grid(case / "segmentation.dcm", other.shape, other.affine), other.dataobj)
    np.testing.assert_array_equal(
        on_grid(case / "uncertainty.dcm", mask.shape, mask.affine), voxels(case / "uncertainty.nii.gz")
    )
    assert read_json(tmp_path / "out/converted/summary.json")["dicom"]["segmentation.dcm"] == "the scan is not DICOM"

    reports = [path for path in (tmp_path / "out").rglob("*") if path.suffix in (".json", ".csv", ".html")]
    said = [str(refusal.value), caplog.text, *(str(warning.message) for warning in recwarn), *map(str, reports)]
    said = "".join([*said, *(path.read_text() for path in reports)]).lower()
    assert [word for word in ("quillfeather", "ottoline", BIRTH_DATE, PATIENT_ID.lower()) if word in said] == []


@pytest.mark.parametrize(
    ("name", "part", "hidden"),
    [
        ("van der Wijck^Piet", "VAN DER WIJCK, P. (2)", True),
        ("Xu^Ming", "xu_2024.dcm", True),
        ("Ottoline Quillfeather", "quillfeather.dcm", True),
        ("Ames^Jo", "AmesJo", True),
        ("Ames^Jo", "born 04.07.1931", True),
        ("Ames^Jo", "frames", False),
        ("sub-017", "sub-017", False),
        ("Anonymized Patient", "patient_01", False),
        ("Anonymous", "anonymous", False),
    ],
)
def test_only_paths_that_name_a_person_are_hidden(name, part, hidden):
    hide([part], name=name, birth_date=BIRTH_DATE)
    text = masked(f"Cannot read /data/{part}: it is damaged, as is /data/{part}/x.")
    assert (part not in text, text.endswith("/x."), ": it is damaged" in text) == (hidden, True, True)
