import numpy as np
import pytest

from tests.dicom_files import NAME, PATIENT_ID, RASTER, on_photograph, save_multi_frame, save_series
from tests.helpers import MRA, OCT, read_json, save_nifti, save_picture, voxels
from uqseg import Segmenter
from uqseg.data.formats import read_scan
from uqseg.data.studies import study_cases
from uqseg.errors import UqsegError
from uqseg.files import write_csv
from uqseg.workflows import run_workflow


def assert_read_alike(model, data, folder, **options):
    """As MONAI Label gives it, by its bare path, the copy has the result of the original."""
    run_workflow("convert", model.bundle, data, output_dir=folder / "studies", **options)
    (copy,) = (folder / "studies").glob("*.nii.gz")
    expected = Segmenter(model.bundle, model.folder, samples=2, **options)(data)
    result = Segmenter(model.bundle, model.folder, samples=2)(study_cases([{"image": str(copy)}])[0])
    assert expected.mask.any()
    np.testing.assert_array_equal(result.mask, expected.mask)
    np.testing.assert_allclose(result.maps["entropy"], expected.maps["entropy"], atol=1e-5)
    assert result.summary["amounts"] == pytest.approx(expected.summary["amounts"], rel=1e-5)
    for key in ("unit", "patient", "scan_simulated"):
        assert result.summary[key] == expected.summary[key]
    return copy


@pytest.mark.parametrize(
    "groups",
    [
        None,
        RASTER,
        on_photograph(lambda index: [index**2, 50, index**2, 450]),
        lambda _, usual: {"PixelMeasuresSequence": usual["PixelMeasuresSequence"]},
        lambda *_: {},
    ],
)
def test_oct_dicom(oct_model, tmp_path, groups):
    # Read from a NIfTI file's header alone, this geometry would mirror the B-scans.
    affine, scan = np.diag([0.012, -0.004, 0.12, 1]), read_scan(oct_model.one_scan)
    path = save_multi_frame(tmp_path / "data" / "eye.dcm", scan.voxels, affine, groups=groups, Modality="OPT")
    assert_read_alike(oct_model, path.parent, tmp_path)
    listed = (tmp_path / "studies" / "studies.json").read_text()
    assert PATIENT_ID not in listed and NAME.partition("^")[0] not in listed


def test_metaimage_a_stack_and_named_axes(oct_model, tmp_path):
    assert_read_alike(oct_model, oct_model.one_scan, tmp_path / "mhd")
    scan = read_scan(oct_model.one_scan).voxels
    for index in range(4):
        save_picture(tmp_path / "stack" / f"{index}.png", (255.0 * scan[:, :, index].T / scan.max()).astype(np.uint8))
    assert_read_alike(oct_model, tmp_path / "stack", tmp_path / "a", stack=True, spacing=[0.012, 0.004, 0.12])
    assert_read_alike(oct_model, tmp_path / "stack" / "1.png", tmp_path / "b")
    turned = save_nifti(tmp_path / "turned.nii.gz", scan.transpose(1, 2, 0)[::-1], np.eye(4))
    assert_read_alike(oct_model, turned, tmp_path / "c", axes="height,bscan,lateral")


def test_an_mra_series_and_a_brain_mask(mra_model, tmp_path):
    scan = read_scan(mra_model.one_scan)
    save_series(tmp_path / "series", scan.voxels.astype(np.int16), scan.grid.affine)
    assert_read_alike(mra_model, tmp_path / "series", tmp_path / "a")
    brain = np.pad(np.ones(np.subtract(scan.grid.shape, 8), np.uint8), 4)
    mask = save_nifti(tmp_path / "brain.nii.gz", brain, scan.grid.affine)
    write_csv(tmp_path / "cases.csv", [{"image": scan.path, "brain_mask": mask, "patient": "p1"}])
    assert not voxels(assert_read_alike(mra_model, tmp_path / "cases.csv", tmp_path / "b"))[:4].any()


def test_labels_come_along_but_no_partial_one_and_nothing_is_replaced(oct_model, tmp_path):
    first, second = sorted(oct_model.data.rglob("reference.mhd"))[:2]
    rows = [{"image": path.with_name("oct.mhd"), "label": path} for path in (first, second)]
    write_csv(tmp_path / "cases.csv", [rows[0], rows[1] | {"annotated_slices": "0"}, {"image": "absent.mhd"}])
    studies = tmp_path / "studies"
    with pytest.raises(UqsegError, match=r"1 of 3 scans were not converted.*absent"):
        run_workflow("convert", OCT, tmp_path / "cases.csv", output_dir=studies, label_map="2:1,3:1")
    (label,) = (studies / "labels" / "final").iterdir()
    np.testing.assert_array_equal(voxels(label), read_scan(first).voxels > 0)

    label.write_text("corrected since")
    write_csv(tmp_path / "cases.csv", rows)
    run_workflow("convert", OCT, tmp_path / "cases.csv", output_dir=studies)
    assert label.read_text() == "corrected since" and len(read_json(studies / "studies.json")) == 2

    before = (studies / label.name).read_bytes()
    scan = read_scan(oct_model.one_scan)
    with pytest.raises(UqsegError, match="exists, and is not a copy"):
        run_workflow(
            "convert", OCT, save_nifti(tmp_path / label.name, scan.voxels, scan.grid.affine), output_dir=studies
        )
    assert (studies / label.name).read_bytes() == before


def test_the_other_bundles_scans_are_refused(oct_model, tmp_path):
    save_multi_frame(tmp_path / "eye.dcm", read_scan(oct_model.one_scan).voxels, np.eye(4), Modality="OPT")
    with pytest.raises(UqsegError, match="is no MR scan"):
        run_workflow("convert", MRA, tmp_path / "eye.dcm", output_dir=tmp_path / "studies")
