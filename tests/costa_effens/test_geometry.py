"""Masks land where the vessels are, from file to file."""

from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.spatial.transform import Rotation
from torch import nn

from bundles.costa_effens.scripts import CleanVesselsd, PrepareAngiogram
from tests.helpers import read_json, save_nifti, voxels
from uqseg.errors import UqsegError
from uqseg.sampling.methods import Method

ORDERS = [np.array([axes, signs]).T for axes in permutations(range(3)) for signs in product([1, -1], repeat=3)]
SPACING = np.array([0.3, 0.4, 1.1])  # Unlike the model's on every axis, so the scan is resampled.


def threshold_options():
    """Options that put a threshold at half the brightness in the network's place."""
    network = nn.Conv3d(1, 2, 1).requires_grad_(False)
    network.weight[:, 0, 0, 0, 0], network.bias[:] = torch.tensor([0, 20.0]), torch.tensor([0, -10.0])
    network.size_multiple = 2
    return {"network_def": network, "chosen_method": Method()}


def bright_box():
    box = np.zeros((44, 36, 20), np.uint8)
    box[5:20, 18:30, 11:17] = 1
    return box


def assert_lands_on_the_bright_voxels(mask_path, scan_path):
    # Read by ITK, which shares no code with the writer.
    mask, scan = sitk.ReadImage(str(mask_path)), sitk.ReadImage(str(scan_path))
    for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(mask, part)(), getattr(scan, part)(), atol=1e-4)
    found, bright = sitk.GetArrayFromImage(mask) > 0, sitk.GetArrayFromImage(scan) > 0
    assert 2 * (found & bright).sum() / (found.sum() + bright.sum()) > 0.95
    np.testing.assert_allclose(np.argwhere(found).mean(0), np.argwhere(bright).mean(0), atol=0.15)


def save_in_every_order(image, folder):
    folder.mkdir()
    for index, order in enumerate(ORDERS):
        nib.save(image.as_reoriented(order), folder / f"{index}.nii")
    assert len({nib.aff2axcodes(nib.load(path).affine) for path in folder.iterdir()}) == 48
    return folder


def test_all_48_axis_orders(mra_model, tmp_path):
    image = nib.Nifti1Image(bright_box(), nib.affines.from_matvec(np.diag(SPACING), [-7, 11, 3]))
    scans = save_in_every_order(image, tmp_path / "scans")
    out = mra_model.run("predict", scans, tmp_path / "out", **threshold_options())
    for scan in scans.iterdir():
        assert_lands_on_the_bright_voxels(out / scan.stem / "segmentation.nii.gz", scan)


def test_a_trained_model_gives_one_result_in_all_48_axis_orders(mra_model, tmp_path):
    image = nib.load(mra_model.one_scan).slicer[10:40, 10:44, 4:20]
    out = mra_model.run("predict", save_in_every_order(image, tmp_path / "scans"), tmp_path / "out", samples=2)
    for name in ("segmentation.nii.gz", "uncertainty.nii.gz"):
        first, *others = (nib.as_closest_canonical(nib.load(path)) for path in out.glob(f"*/{name}"))
        assert first.get_fdata().any() and len(others) == 47
        for other in others:
            np.testing.assert_array_equal(other.get_fdata(), first.get_fdata())
            np.testing.assert_allclose(other.affine, image.affine, atol=1e-4)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha"])
def test_an_oblique_scan(mra_model, tmp_path, suffix):
    image = sitk.GetImageFromArray(bright_box().T)
    image.SetSpacing(SPACING)
    image.SetOrigin((12, -30, 7))
    image.SetDirection(Rotation.from_euler("xyz", [25, -15, 110], degrees=True).as_matrix().ravel())
    sitk.WriteImage(image, str(tmp_path / f"scan{suffix}"))

    case = mra_model.run("predict", tmp_path / f"scan{suffix}", tmp_path / "out", **threshold_options()) / "scan"

    assert_lands_on_the_bright_voxels(case / "segmentation.nii.gz", tmp_path / f"scan{suffix}")
    summary = read_json(case / "summary.json")
    assert summary["unit"] == "mm3"
    assert summary["amounts"]["vessel"] == pytest.approx(voxels(case / "segmentation.nii.gz").sum() * SPACING.prod())


def prepared(tmp_path, array, spacing=(0.5, 0.5, 0.5), **options):
    path = save_nifti(tmp_path / "scan.nii", array, np.diag([*spacing, 1]))
    return PrepareAngiogram(**{"spacing": None, "percentiles": [0, 99.9]} | options)({"image": path})


def test_scaling_ignores_the_intensity_scale_and_survives_a_nearly_empty_scan(tmp_path):
    array = np.zeros((40, 40, 40), np.float32)
    array[3, 3] = np.linspace(100, 200, 40)
    image = prepared(tmp_path, array)["image"]
    assert image.max() == pytest.approx(1, abs=0.01)
    torch.testing.assert_close(prepared(tmp_path, array * 7 - 1000)["image"], image)


def test_n4_flattens_a_bias_field(tmp_path):
    array = np.zeros((40, 40, 24), np.float32)
    array[4:-4, 4:-4, 2:-2] = np.exp(np.linspace(-0.3, 0.3, 32))[:, None, None]
    spread = [prepared(tmp_path, array, n4=n4)["image"][0][array > 0].log().std() for n4 in ("false", "true")]
    assert spread[1] < spread[0] / 3


def test_scans_that_cannot_be_angiograms_are_refused(tmp_path):
    with pytest.raises(UqsegError, match="is 3D"):
        prepared(tmp_path, np.eye(30)[:, :, None])
    with pytest.raises(UqsegError, match="is blank"):
        prepared(tmp_path, np.ones((9, 9, 9)))
    path = save_nifti(tmp_path / "microns.nii", bright_box(), np.diag([500, 500, 500, 1]))
    with pytest.raises(UqsegError, match="Correct its spacing or unit"):
        PrepareAngiogram(spacing=[0.5, 0.5, 0.5], percentiles=[0, 100])({"image": path})


@pytest.mark.parametrize(("largest", "kept"), [("false", 30 + 16), ("true", 30)])
def test_islands_go_by_their_volume(tmp_path, largest, kept):
    mask = np.zeros((30, 30, 30), np.uint8)
    mask[range(30), range(30), 2] = mask[:16, 0, 10] = mask[:15, 0, 20] = 1  # 3.75, 2 and 1.875 mm3
    cleaned = CleanVesselsd(2.0, largest)(prepared(tmp_path, mask) | {"pred": mask})["pred"]
    assert cleaned.sum() == (cleaned & mask).sum() == kept
