"""Masks land where the fluid is, from file to file."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from torch import nn

from bundles.retouch_uq.scripts import PrepareBScans
from tests.helpers import read_json, save_nifti, save_picture, voxels


def threshold_options():
    """Options that put a network in place which calls the bright pixels SRF."""
    network = nn.Conv2d(1, 4, 1).requires_grad_(False)
    network.weight[:, 0, 0, 0], network.bias[:] = torch.tensor([0, 0, 2.0, 0]), torch.tensor([0, -99, -1.0, -99])
    return {"network_def": network, "method": "baseline"}


def bright_boxes():
    """(B-scan, depth, lateral), with no symmetry."""
    volume = np.zeros((3, 150, 90), np.uint8)
    volume[0, 20:60, 10:35] = volume[1, 90:140, 40:80] = 200
    return volume


def assert_lands_on_the_bright_pixels(case, scan_path):
    mask, scan = sitk.ReadImage(str(case / "segmentation.nii.gz")), sitk.ReadImage(str(scan_path))
    for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(mask, part)(), getattr(scan, part)(), atol=1e-6)
    found, bright = sitk.GetArrayFromImage(mask) == 2, sitk.GetArrayFromImage(scan) > 0
    assert 2 * (found & bright).sum() / (found.sum() + bright.sum()) > 0.99
    np.testing.assert_allclose(np.argwhere(found).mean(0), np.argwhere(bright).mean(0), atol=0.1)
    assert voxels(case / "uncertainty.nii.gz").shape == scan.GetSize()
    return found.sum()


def test_metaimage_volumes_that_are_all_called_oct(oct_model, tmp_path):
    volumes = {"left": bright_boxes(), "right": bright_boxes()[::-1, ::-1, ::-1]}
    for name, volume in volumes.items():
        image = sitk.GetImageFromArray(volume)
        image.SetSpacing((0.0117, 0.002, 0.047))
        image.SetOrigin((1, 2, 3))
        (tmp_path / "scans" / name).mkdir(parents=True)
        sitk.WriteImage(image, str(tmp_path / "scans" / name / "oct.mhd"))

    out = oct_model.run("predict", tmp_path / "scans", tmp_path / "out", **threshold_options())

    for name in volumes:
        count = assert_lands_on_the_bright_pixels(out / name, tmp_path / "scans" / name / "oct.mhd")
        summary = read_json(out / name / "summary.json")
        assert summary["unit"] == "mm3"
        assert summary["amounts"] == {"IRF": 0, "SRF": pytest.approx(count * 0.0117 * 0.002 * 0.047), "PED": 0}


def test_a_png(oct_model, tmp_path):
    scan = save_picture(tmp_path / "scan.png", bright_boxes()[0])
    case = oct_model.run("predict", scan, tmp_path / "out", **threshold_options()) / "scan"
    count = assert_lands_on_the_bright_pixels(case, scan)
    summary = read_json(case / "summary.json")
    assert (summary["amounts"]["SRF"], summary["unit"], summary["spacing_mm"]) == (count, "pixels", None)


PREPARE = PrepareBScans([64, 32], [1, 99.5])


def prepared(tmp_path, array, spacing):
    return PREPARE({"image": save_nifti(tmp_path / "scan.nii", array, np.diag([*spacing, 1]))})


def test_the_network_sees_depth_downwards_at_any_bit_depth(tmp_path):
    rows = np.arange(100, dtype=np.uint8)[:, None].repeat(40, 1)
    forms = [rows, rows.astype(np.uint16) * 257]
    first, second = (PREPARE({"image": save_picture(tmp_path / "scan.png", form)})["image"][0, 0] for form in forms)
    torch.testing.assert_close(first, second)
    assert first.shape == (64, 32)
    assert (first.diff(dim=0) > 0).all()


@pytest.mark.parametrize(
    ("b_scans", "spacing", "amount", "unit"),
    [
        (3, (0.01, 0.004, 0.1), 4e-6, "mm3"),
        (1, (0.01, 0.004, 1), 4e-5, "mm2"),
        (3, (1, 1, 1), 1, "voxels"),
        (3, (0.01, 0.004, 1), 1, "voxels"),
        (3, (11.7, 3.9, 47), 1, "voxels"),
    ],
)
def test_amounts_are_in_mm_only_where_the_spacing_can_be_true(tmp_path, b_scans, spacing, amount, unit):
    grid = prepared(tmp_path, bright_boxes()[:b_scans].T, spacing)["scan"].grid
    assert grid.voxel_amount == (pytest.approx(amount), unit)
