"""One scan gives one result, however it is stored."""

from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
import tifffile
import torch

from bundles.retouch_uq.scripts import PrepareBScans, phantom
from tests.dicom_files import RASTER, on_photograph, save_multi_frame, save_series
from tests.helpers import read_csv, read_json, save_nifti, save_picture, voxels
from uqseg.data.formats import write_metaimage
from uqseg.errors import UqsegError

EYE = phantom.simulate_scan(np.random.default_rng(3), phantom.VENDORS["Cirrus"], (96, 80, 16), healthy=False)[0]
SPACING = (0.03, 0.008, 0.2)
PLAIN_ITK = np.diag([-0.03, -0.008, 0.2, 1])


def prepared(path, **options):
    return PrepareBScans([64, 64], [1, 99.5], **options)({"image": path})


def test_every_format_bit_depth_and_scale_gives_one_mask(oct_model, tmp_path):
    scans = tmp_path / "scans"
    write_metaimage(scans / "plain.mhd", EYE, SPACING)
    save_nifti(scans / "float.nii.gz", (EYE / 64 - 1).astype(np.float32), np.diag([*SPACING, 1]))
    save_multi_frame(scans / "placed.dcm", EYE, PLAIN_ITK * [1, 1, -1, 1], Modality="OPT")
    save_multi_frame(scans / "unplaced", EYE.astype(np.uint16) * 256, PLAIN_ITK, groups=RASTER, Modality="OPT")
    for index, b_scan in enumerate(EYE.T):
        save_picture(scans / "stack" / f"{index}.png", np.dstack([b_scan] * 3))
    tifffile.imwrite(scans / "pages.tif", EYE.T)
    names = ["plain.mhd", "float.nii.gz", "placed.dcm", "unplaced", "stack", "pages.tif"]
    (scans / "cases.csv").write_text("\n".join(["image", *names]))

    out = oct_model.run("predict", scans, tmp_path / "out", spacing=SPACING)

    rows, mask = read_csv(out / "cases.csv"), voxels(out / "plain" / "segmentation.nii.gz")
    assert len(rows) == len(names) and mask.any()
    for row in rows:
        np.testing.assert_array_equal(voxels(out / row["case"] / "segmentation.nii.gz"), mask)
        total = sum(read_json(out / row["case"] / "summary.json")["amounts"].values())
        assert (total, row["unit"]) == (pytest.approx(np.count_nonzero(mask) * np.prod(SPACING)), "mm3")


def test_all_48_reorientations_give_the_network_one_image(tmp_path):
    original = nib.Nifti1Image(EYE, PLAIN_ITK)
    expected = prepared(save_nifti(tmp_path / "scan.nii", EYE, PLAIN_ITK))["image"]
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        turned = original.as_reoriented(np.array([order, signs]).T)
        item = prepared(save_nifti(tmp_path / "scan.nii", np.asarray(turned.dataobj), turned.affine))
        assert torch.equal(item["image"], expected)
        assert item["scan"].grid.slice_axis == order[2]


def test_a_reoriented_scan_s_mask_and_page(oct_model, tmp_path):
    turned = nib.Nifti1Image(EYE, PLAIN_ITK).as_reoriented([[2, -1], [0, -1], [1, -1]])
    save_nifti(tmp_path / "scans" / "turned.nii", np.asarray(turned.dataobj), turned.affine)
    save_nifti(tmp_path / "scans" / "plain.nii", EYE, PLAIN_ITK)
    out = oct_model.run("predict", tmp_path / "scans", tmp_path / "out")
    first, second = (nib.as_closest_canonical(nib.load(path)) for path in out.glob("*/segmentation.nii.gz"))
    np.testing.assert_array_equal(first.dataobj, second.dataobj)
    assert "of 16" in (out / "turned" / "report.html").read_text()


@pytest.mark.parametrize(
    ("stored", "spacing", "axes"),
    [
        (EYE.transpose(2, 1, 0), (1, 1, 1), "bscan,depth,lateral"),
        (EYE.transpose(1, 0, 2), (1, 1, 1), "depth,lateral,bscan"),
        (EYE[:, ::-1], (-0.03, -0.008, 0.2), "lateral,height,bscan"),
        (EYE.transpose(1, 0, 2), (0.008, 0.05, 0.05), "depth,lateral,bscan"),
    ],
)
def test_unclear_axes_are_asked_for_and_the_answer_works(tmp_path, stored, spacing, axes):
    expected = prepared(save_nifti(tmp_path / "plain.nii", EYE, PLAIN_ITK))["image"]
    path = save_nifti(tmp_path / "scan.nii", stored, np.diag([*spacing, 1]))
    with pytest.raises(UqsegError, match=rf"scan\.nii are unclear.*--axes {axes}$"):
        prepared(path)
    assert torch.equal(prepared(path, axes=axes)["image"], expected)


def test_a_picture_on_its_side_is_refused(tmp_path):
    with pytest.raises(UqsegError, match="--axes depth,lateral"):
        prepared(save_picture(tmp_path / "scan.png", EYE[:, :, 8]))


def test_what_is_no_oct_scan(tmp_path):
    save_series(tmp_path / "head", EYE, np.eye(4))
    for path, cause in {
        tmp_path / "head": "has the modality MR",
        save_picture(tmp_path / "icon.png", EYE[:8, :, 0]): "at least 16 pixels a side",
        save_picture(tmp_path / "blank.png", EYE[:, :, 0] * 0): "is blank",
    }.items():
        with pytest.raises(UqsegError, match=f"{path.name}.*{cause}"):
            prepared(path)


def test_the_spacing_option_stands_in_only_where_the_header_has_none(tmp_path):
    def amount(sizes, option):
        item = prepared(save_nifti(tmp_path / "scan.nii", EYE, np.diag([*sizes, 1])), scan_spacing=option)
        return item["scan"].grid.voxel_amount

    assert amount(SPACING, (0.01, 0.004, 0.1)) == (pytest.approx(np.prod(SPACING)), "mm3")
    assert amount((1, 1, 1), (0.01, 0.004, 0.1)) == (pytest.approx(4e-6), "mm3")
    assert amount((12, 4, 120), (0.01, 0.004)) == (pytest.approx(4e-5), "mm2")
    with pytest.raises(UqsegError, match="Give it in mm"):
        amount((1, 1, 1), (12, 4, 120))


def test_the_spacing_option_gives_b_scans_a_distance_that_their_file_lacks(tmp_path):
    def measures_alone(_, usual):
        return {"PixelMeasuresSequence": usual["PixelMeasuresSequence"]}

    path = save_multi_frame(tmp_path / "oct.dcm", EYE, PLAIN_ITK, groups=measures_alone, Modality="OPT")
    grid = prepared(path, scan_spacing=(0.01, 0.01, 0.5))["scan"].grid
    assert grid.voxel_amount == (pytest.approx(0.03 * 0.008 * 0.5), "mm3")


def test_radial_b_scans_get_areas_and_never_a_volume(oct_model, tmp_path):
    star = on_photograph(lambda index: [0, 10 * index, 160, 160 - 10 * index])
    scan = save_multi_frame(tmp_path / "star.dcm", EYE, PLAIN_ITK, groups=star, Modality="OPT")
    case = oct_model.run("predict", scan, tmp_path / "out", spacing=SPACING) / "star"
    summary, mask = read_json(case / "summary.json"), voxels(case / "segmentation.nii.gz")
    assert (summary["unit"], summary["spacing_mm"]) == ("mm2", [0.03, 0.008, None])
    areas = np.sum(list(summary["amounts_by_slice"].values()), 0)
    np.testing.assert_allclose(areas, np.count_nonzero(mask, (0, 1)) * 0.03 * 0.008)
    assert areas.any() and "no volume" in (case / "report.html").read_text()
