import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.spatial.transform import Rotation

from tests.helpers import save_nifti, save_picture
from uqseg.data.formats import read_scan, write_metaimage, write_nifti
from uqseg.data.labels import LabelRules, read_label
from uqseg.errors import UqsegError

VOLUME = np.random.default_rng(0).integers(0, 200, (6, 5, 4)).astype(np.uint8)
AFFINE = nib.affines.from_matvec(np.diag([0.5, 0.6, 0.8]), [3, -4, 5])
GREY = VOLUME[:, :, 0]


@pytest.mark.parametrize("suffix", [".mhd", ".mha", ".nrrd", ".nhdr", ".nii", ".nii.gz"])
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
    for name in ("text.png", "text.mhd", "text.nii", "text.dcm", "text.vol", "text.E2E", "text.fda", "scan.img"):
        (tmp_path / name).write_text("not an image")
    save_nifti(tmp_path / "nan.nii", np.full((3, 3, 3), np.nan), AFFINE)
    save_nifti(tmp_path / "series.nii", np.ones((3, 3, 3, 2)), AFFINE)
    Image.fromarray(GREY).save(tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(GREY.T)])
    write_metaimage(tmp_path / "cut.mhd", VOLUME, (1, 1, 1))
    (tmp_path / "cut.raw").write_bytes(b"short")
    causes = dict.fromkeys(
        ["cut.nii.gz", "text.png", "text.mhd", "text.nii", "text.dcm", "text.vol", "text.fda"], "Cannot read"
    ) | {
        "cut.mhd": "its data file is damaged",
        "absent.nii": "does not exist",
        "text.E2E": "no B-scans",
        "scan.img": "not in a format",
        "nan.nii": "NaN",
        "series.nii": "several volumes",
        "pages.tif": "not one volume",
    }
    for name, cause in causes.items():
        with pytest.raises(UqsegError, match=cause) as refusal:
            read_scan(tmp_path / name)
        assert name in str(refusal.value)
        assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["50% é $x #1", "a%d"])
def test_a_metaimage_s_data_file_may_have_any_name(tmp_path, name):
    header = "NDims = 3\nDimSize = 6 5 4\nElementType = MET_UCHAR\nElementDataFile = {}.raw\n"
    (tmp_path / f"{name}.mhd").write_text(header.format(name), encoding="utf-8")
    (tmp_path / f"{name}.raw").write_bytes(VOLUME.T.tobytes())
    np.testing.assert_array_equal(read_scan(tmp_path / f"{name}.mhd").voxels, VOLUME)
    for damaged in (header.format("50% gone"), header.replace("= 3", "=-3")):
        (tmp_path / "damaged.mhd").write_text(damaged)
        with pytest.raises(UqsegError, match="damaged"):
            read_scan(tmp_path / "damaged.mhd")


def test_nrrd_units_are_honoured(tmp_path):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 6 5 4\nencoding: raw\nspace dimension: 3\n"
    header += 'space directions: (500,0,0) (0,600,0) (0,0,800)\nspace units: "um" "um" "um"\n\n'
    (tmp_path / "SCAN.NRRD").write_bytes(header.encode() + VOLUME.T.tobytes())
    assert read_scan(tmp_path / "SCAN.NRRD").grid.voxel_amount == (pytest.approx(0.24), "mm3")


@pytest.mark.parametrize("suffix", [".mha", ".nii.gz"])
def test_a_grey_volume_saved_as_rgb(tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    for channels in ([VOLUME] * 3, [VOLUME, VOLUME, VOLUME // 2]):
        rgb = np.stack(channels, -1)
        if suffix == ".mha":
            sitk.WriteImage(sitk.GetImageFromArray(rgb.transpose(2, 1, 0, 3)), str(path))
        else:
            save_nifti(path, rgb.view([(colour, "u1") for colour in "RGB"])[..., 0], AFFINE)
        if channels[2] is VOLUME:
            np.testing.assert_array_equal(read_scan(path).voxels, VOLUME)
    with pytest.raises(UqsegError, match="3 different values a voxel"):
        read_scan(path)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("u1", {}),
        ("u2", {"imagej": True, "metadata": {"axes": "ZYX"}}),
        (">u2", {}),
        ("f4", {"compression": "zlib"}),
        ("i2", {"bigtiff": True}),
    ],
)
def test_a_multi_page_tiff(tmp_path, kind, options):
    tifffile.imwrite(tmp_path / "scan.tif", VOLUME.T.astype(kind), photometric="minisblack", **options)
    scan = read_scan(tmp_path / "scan.tif")
    np.testing.assert_array_equal(scan.voxels, VOLUME)
    assert scan.grid.voxel_amount == (1, "voxels")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize(
    "name", ["scan.tif", "pages.tif", "scan.nii", "scan.nii.gz", "scan.mha", "scan.nrrd", "scan.png"]
)
def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path, name):
    volume, path = np.random.default_rng(0).integers(0, 255, (5, 30, 30), np.uint8), tmp_path / name
    if name == "scan.tif":
        tifffile.imwrite(path, volume)
    elif name in ("pages.tif", "scan.png"):
        pages = list(map(Image.fromarray, volume))
        pages[0].save(path, **({"save_all": True, "append_images": pages[1:]} if name == "pages.tif" else {}))
    else:
        sitk.WriteImage(sitk.GetImageFromArray(volume), str(path))
    whole = path.read_bytes()
    for size in range(0, len(whole) - 60, len(whole) // 41):
        path.write_bytes(whole[:size])
        with pytest.raises(UqsegError, match=name):
            read_scan(path)


def test_a_changed_bit_in_a_compressed_nifti_is_refused(tmp_path):
    packed = bytearray(gzip.compress(save_nifti(tmp_path / "scan.nii", VOLUME, AFFINE).read_bytes(), 0))
    packed[-20] ^= 1
    (tmp_path / "scan.nii.gz").write_bytes(packed)
    with pytest.raises(UqsegError, match="damaged"):
        read_scan(tmp_path / "scan.nii.gz")


@pytest.mark.parametrize(("side", "cause"), [(30_000, "the limit is 2048"), (2000, "cut short")])
def test_a_huge_header_is_refused_before_its_voxels_are_allocated(tmp_path, side, cause):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    text = f"NDims = 3\nDimSize = {side} {side} {side}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    (tmp_path / "huge.mha").write_text(text)
    for name in ("huge.nii.gz", "huge.mha"):
        with pytest.raises(UqsegError, match=cause):
            read_scan(tmp_path / name)


def test_a_folder_of_pictures_is_a_volume_in_natural_order(tmp_path):
    for index in range(4):
        save_picture(tmp_path / f"OCT_2024_{index + 8}.png", VOLUME[:, :, index].T)
    (tmp_path / "._OCT_2024_8.png").write_text("a resource fork")
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, VOLUME)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1", "2", "4", "5"], "missing slice: 4.png follows 2.png"),
        (["od_1", "od_2", "os_1", "os_2"], "several volumes"),
        (["v1_1", "v1_2", "v2_1", "v2_2"], "several volumes"),
        (["1", "2", "3", "fundus"], "fundus.png is not named like"),
        (["1", "2", "2 (1)", "3"], r"2 \(1\).png is not named like"),
    ],
)
def test_a_folder_that_is_not_one_whole_stack(tmp_path, names, cause):
    for name in names:
        save_picture(tmp_path / f"{name}.png", GREY)
    with pytest.raises(UqsegError, match=cause):
        read_scan(tmp_path)


@pytest.fixture
def scan(tmp_path):
    return read_scan(save_nifti(tmp_path / "scan.nii", VOLUME, AFFINE))


def test_a_label_in_another_axis_order_is_aligned_by_its_affine(tmp_path, scan):
    nib.save(nib.Nifti1Image(VOLUME % 3, AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "label.nii")
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", scan, LabelRules())[0], VOLUME % 3)
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", scan, LabelRules(binary=True))[0], VOLUME % 3 > 0)


def test_a_label_saved_as_a_bare_array_takes_the_scan_s_grid(tmp_path, scan):
    path = save_nifti(tmp_path / "label.nii", (VOLUME % 2).astype(np.float32), np.eye(4))
    np.testing.assert_array_equal(read_label(path, scan, LabelRules())[0], VOLUME % 2)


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
        read_label(save_nifti(tmp_path / "label.nii", values, affine), scan, LabelRules())


def test_values_are_ignored_first_and_merged_at_once(tmp_path, scan):
    stored = (VOLUME % 5).astype(np.int16) - 1
    path = save_nifti(tmp_path / "label.nii", stored, AFFINE)
    label, unlabelled = read_label(path, scan, LabelRules(ignore=-1, merge={1: 2, 2: 1, 3: 0}), slices=[0, 3])
    np.testing.assert_array_equal(unlabelled, (stored == -1) | np.array([False, True, True, False]))
    np.testing.assert_array_equal(label, np.array([0, 0, 2, 1, 0])[stored + 1] * ~unlabelled)
    with pytest.raises(UqsegError, match="has slices 0 to 3, but its annotated_slices name 4"):
        read_label(path, scan, LabelRules(ignore=-1), slices=[4])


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
        np.testing.assert_array_equal(read_label(path, scan, LabelRules())[0][:, :, 0], mask.T)
    with pytest.raises(UqsegError, match="coloured mask"):
        read_label(tmp_path / "red.png", scan, LabelRules())
