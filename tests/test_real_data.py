"""Checks on public scans that are not in the repository. UQSEG_REAL_DATA names their folder."""

import os
from pathlib import Path

import jsonschema
import nibabel as nib
import numpy as np
import pytest

from bundles.retouch_uq.scripts import PrepareBScans, retouch_cases
from tests.dicom_files import assert_dicom_results_land_on
from tests.helpers import MRA, OCT, ROOT, read_csv, read_json, voxels
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan
from uqseg.data.splits import Splits
from uqseg.errors import UqsegError

REAL = Path(os.environ.get("UQSEG_REAL_DATA", ""))
pytestmark = pytest.mark.skipif("UQSEG_REAL_DATA" not in os.environ, reason="UQSEG_REAL_DATA is not set")


@pytest.mark.parametrize("bundle", [OCT, MRA])
def test_the_metadata_fits_the_model_zoo_s_schema(bundle):
    validator = jsonschema.Draft201909Validator(read_json(REAL / "zoo_meta_schema.json"))
    assert list(validator.iter_errors(read_json(ROOT / "bundles" / bundle / "configs" / "metadata.json"))) == []


def test_the_oedema_list_keeps_its_own_splits():
    cases = find_cases(REAL / "oct-oedema", retouch_cases)
    splits = Splits(cases, shares={"val": 0.15, "calibration": 0.15, "test": 0.2}, seed=0)
    assert [len(splits.items(split)) for split in ("train", "val", "test")] == [113, 27, 52]


@pytest.mark.parametrize("name", ["circle_of_willis.mha", "thresholded_head.nii.gz"])
def test_real_angiograms_get_masks_on_their_bright_voxels(mra_model, tmp_path, name):
    scan = read_scan(REAL / "mra-real" / name)
    mask = read_scan(next(mra_model.run("predict", scan.path, tmp_path).glob("*/segmentation.nii.gz")))
    np.testing.assert_allclose(mask.grid.affine, scan.grid.affine, atol=1e-4)
    assert scan.voxels[mask.voxels > 0].mean() > 2 * scan.voxels[mask.voxels == 0].mean()


def in_ras(voxels, affine):
    image = nib.as_closest_canonical(nib.Nifti1Image(voxels.astype(np.float32), affine))
    return image.get_fdata(), image.affine


SERIES = [
    "ge_descending",
    "philips_oblique_classic",
    "philips_oblique_enhanced",
    "siemens_sagittal_reversed",
    "siemens_xa10_enhanced",
]


@pytest.mark.parametrize("name", SERIES)
def test_real_series_match_dcm2niix_and_their_results_land_on_them(tmp_path, name):
    scan, reference = read_scan(REAL / "mr-dicom" / name / "dicom"), nib.load(REAL / "mr-dicom" / name / "ref.nii.gz")
    first_volume = reference.get_fdata().reshape(*reference.shape[:3], -1)[..., 0]
    for ours, theirs in zip(in_ras(scan.voxels, scan.grid.affine), in_ras(first_volume, reference.affine), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert_dicom_results_land_on(scan, tmp_path)


@pytest.mark.parametrize("name", ["ge_three_volumes", "philips_enhanced_two_volumes", "transfer_syntaxes"])
def test_real_series_of_several_volumes_are_refused(name):
    with pytest.raises(UqsegError, match="several DICOM series" if name == "transfer_syntaxes" else "several volumes"):
        read_scan(REAL / "mr-dicom" / name / "dicom")


def test_nine_transfer_syntaxes_decode_to_the_reference():
    folder = REAL / "mr-dicom" / "transfer_syntaxes"
    reference, files = np.asarray(nib.load(folder / "ref.nii.gz").dataobj), sorted(folder.glob("dicom/*"))
    assert len(files) == 9
    for file in files:
        tiles = read_scan(file).voxels.reshape(6, 64, 6, 64).transpose(1, 3, 2, 0).reshape(64, 64, 36)
        np.testing.assert_array_equal(tiles[:, ::-1, :35], reference)


def test_vendor_files_are_segmented(oct_model, tmp_path):
    rows = read_csv(oct_model.run("predict", REAL / "oct-vendor-files", tmp_path) / "cases.csv")
    assert {row["case"]: row["unit"] for row in rows} == {
        "artificial_volume": "mm3",
        "spectralis_circle": "mm2",
        "spectralis_line": "mm2",
        "spectralis_one_bscan": "pixels",
        "topcon_one_bscan": "mm2",
    }


def test_another_scanner_s_stack_is_segmented_and_its_labels_refused(oct_model, tmp_path):
    out = oct_model.run("predict", REAL / "oct-other-scanner", tmp_path, stack=True)
    assert voxels(out / "oct-other-scanner" / "segmentation.nii.gz").shape == (496, 512, 19)
    with pytest.raises(UqsegError, match="on another grid"):
        oct_model.run("evaluate", REAL / "oct-other-scanner", tmp_path, stack=True)


def test_no_real_b_scan_is_taken_for_sideways_or_upside_down():
    prepare = PrepareBScans([64, 64], [1, 99.5])
    cases = [case for name in ("oct-oedema", "oct-other-scanner") for case in find_cases(REAL / name, retouch_cases)]
    assert {prepare.read({"case": case})["regrid"].mirrored for case in cases} == {()}
