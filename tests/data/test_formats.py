import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from tests.helpers import save_nifti, save_picture
from uqseg.data.formats import read_scan, write_metaimage, write_nifti
from uqseg.data.labels import read_label
from uqseg.errors import UqsegError

VOLUME = np.random.default_rng(0).integers(0, 200, (6, 5, 4)).astype(np.uint8)
AFFINE = nib.affines.from_matvec(np.diag([0.5, 0.6, 0.8]), [3, -4, 5])
GREY = VOLUME[:, :, 0]


@pytest.mark.parametrize("suffix", [".mhd", ".mha", ".nrrd", ".nii", ".nii.gz"])
def test_every_volume_format_gives_the_same_voxels_and_place(tmp_path, suffix):
    image = sitk.GetImageFromArray(VOLUME.T)
    image.SetSpacing((0.5, 0.6, 0.8))
    image.SetOrigin((3, -4, 5))
    image.SetDirection(Rotation.from_euler("xyz", [10, 20, 30], degrees=True).as_matrix().ravel())
    sitk.WriteImage(image, str(tmp_path / f"scan{suffix}"))

    scan = read_scan(tmp_path / f"scan{suffix}")

    np.testing.assert_array_equal(scan.voxels, VOLUME)
    lps = image.TransformIndexToPhysicalPoint((5, 2, 3))
    np.testing.assert_allclose(scan.grid.affine @ [5, 2, 3, 1], [-lps[0], -lps[1], lps[2], 1], atol=1e-5)
    assert scan.grid.voxel_amount == (pytest.approx(0.24), "mm3")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P", "I;16"])
def test_a_picture_reads_alike_in_every_mode(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "scan.png")
    scan = read_scan(tmp_path / "scan.png")
    np.testing.assert_array_equal(scan.voxels[:, :, 0], GREY.T)
    assert scan.grid.voxel_amount == (1, "pixels")


def test_nifti_units_set_the_amounts_and_are_written_back(tmp_path):
    image = nib.Nifti1Image(VOLUME, np.diag([500.0, 600, 800, 1]))
    image.header.set_xyzt_units("micron")
    nib.save(image, tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    write_nifti(tmp_path / "out.nii.gz", scan.voxels, scan.grid)

    assert scan.grid.voxel_amount == (pytest.approx(0.24), "mm3")
    written = nib.load(tmp_path / "out.nii.gz")
    assert written.header.get_xyzt_units()[0] == "micron"
    np.testing.assert_allclose(written.affine, image.affine)


def test_bad_files_are_refused_by_name(tmp_path):
    whole = save_nifti(tmp_path / "whole.nii.gz", np.random.default_rng(0).random((20, 20, 20)), AFFINE).read_bytes()
    (tmp_path / "cut.nii.gz").write_bytes(whole[: len(whole) // 2])
    for name in ("text.png", "text.mhd", "text.nii", "scan.dcm"):
        (tmp_path / name).write_text("not an image")
    save_nifti(tmp_path / "nan.nii", np.full((3, 3, 3), np.nan), AFFINE)
    save_nifti(tmp_path / "series.nii", np.ones((3, 3, 3, 2)), AFFINE)
    Image.fromarray(GREY).save(tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    write_metaimage(tmp_path / "cut.mhd", VOLUME, (1, 1, 1))
    (tmp_path / "cut.raw").write_bytes(b"short")
    causes = dict.fromkeys(["cut.nii.gz", "text.png", "text.mhd", "text.nii"], "Cannot read") | {
        "cut.mhd": "its data file is damaged",
        "absent.nii": "does not exist",
        "scan.dcm": "not in a format",
        "nan.nii": "NaN",
        "series.nii": "one 2D or 3D image",
        "pages.tif": "several pages",
    }
    for name, cause in causes.items():
        with pytest.raises(UqsegError, match=cause) as refusal:
            read_scan(tmp_path / name)
        assert name in str(refusal.value)
        assert "\n" not in str(refusal.value)


@pytest.fixture
def scan(tmp_path):
    return read_scan(save_nifti(tmp_path / "scan.nii", VOLUME, AFFINE))


def test_a_label_in_another_axis_order_is_aligned_by_its_affine(tmp_path, scan):
    nib.save(nib.Nifti1Image(VOLUME % 3, AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "label.nii")
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", scan, binary=False), VOLUME % 3)
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", scan, binary=True), VOLUME % 3 > 0)


def test_a_label_saved_as_a_bare_array_takes_the_scan_s_grid(tmp_path, scan):
    path = save_nifti(tmp_path / "label.nii", (VOLUME % 2).astype(np.float32), np.eye(4))
    np.testing.assert_array_equal(read_label(path, scan, binary=False), VOLUME % 2)


@pytest.mark.parametrize(
    ("values", "affine", "cause"),
    [
        (VOLUME[1:] % 2, AFFINE, "another grid"),
        (VOLUME % 2, AFFINE @ nib.affines.from_matvec(np.eye(3), [2, 0, 0]), "2.0 voxels apart"),
        (VOLUME / 200, AFFINE, "whole numbers"),
        (VOLUME, AFFINE, "label values, and the limit"),
    ],
)
def test_bad_labels_are_refused(tmp_path, scan, values, affine, cause):
    with pytest.raises(UqsegError, match=cause):
        read_label(save_nifti(tmp_path / "label.nii", values, affine), scan, binary=False)


def test_picture_masks(tmp_path):
    scan, mask = read_scan(save_picture(tmp_path / "scan.png", GREY)), GREY % 2
    palette = Image.fromarray(mask)
    palette.putpalette([0, 0, 0, 255, 0, 0])
    palette.save(tmp_path / "palette.png")
    palette.convert("RGB").save(tmp_path / "red.png")
    forms = [
        save_picture(tmp_path / f"{index}.png", form)
        for index, form in enumerate([mask, np.dstack([mask] * 3), mask > 0])
    ]

    for path in [*forms, tmp_path / "palette.png"]:
        np.testing.assert_array_equal(read_label(path, scan, binary=False)[:, :, 0], mask.T)
    with pytest.raises(UqsegError, match="coloured mask"):
        read_label(tmp_path / "red.png", scan, binary=False)
