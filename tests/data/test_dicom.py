import shutil

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from bundles.costa_effens.scripts import costa_cases
from tests.dicom_files import RASTER, on_photograph, save_multi_frame, save_series
from tests.helpers import affines, save_nifti
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan
from uqseg.data.labels import LabelRules, read_label
from uqseg.errors import UqsegError

VOLUME = np.random.default_rng(0).integers(-50, 2000, (40, 36, 6)).astype(np.int16)
AFFINE = nib.affines.from_matvec(np.diag([0.5, 0.6, 0.8]), [3, -4, 5])
EYE = np.diag([-0.012, -0.004, 0.12, 1])


def assert_in_place(scan, voxels=VOLUME, affine=AFFINE):
    """Each voxel has its value at its place, whichever way the slices were put in order."""
    to_original = np.linalg.solve(affine, scan.grid.affine)
    indices = nib.affines.apply_affine(to_original, np.moveaxis(np.indices(scan.grid.shape), 0, -1))
    np.testing.assert_allclose(indices, indices.round(), atol=1e-2)
    np.testing.assert_allclose(scan.voxels, voxels[tuple(np.moveaxis(indices.round().astype(int), -1, 0))], rtol=1e-6)
    assert scan.voxels.size == voxels.size


@settings(max_examples=15)
@given(affine=affines(), order=st.permutations(range(6)))
def test_any_geometry_comes_back_from_a_series_and_from_a_multi_frame_file(tmp_path_factory, affine, order):
    folder = tmp_path_factory.mktemp("dicom")
    save_series(folder / "series", VOLUME, affine)
    for path in (folder / "series", save_multi_frame(folder / "enhanced", VOLUME, affine, order=order)):
        assert_in_place(read_scan(path), affine=affine)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_files(tmp_path, syntax):
    voxels = (VOLUME // 64 + 1).astype(np.uint16)
    save_series(tmp_path / "series", voxels, AFFINE, syntax=syntax)
    assert_in_place(read_scan(tmp_path / "series"), voxels)
    assert_in_place(read_scan(save_multi_frame(tmp_path / "one.dcm", voxels, AFFINE, syntax=syntax)), voxels)


@pytest.mark.parametrize("frames", [1, 6])
def test_lossless_jpeg(tmp_path, frames):
    voxels, writer, encoded = VOLUME[:, :, :frames], sitk.ImageFileWriter(), []
    writer.SetFileName(str(tmp_path / "itk.dcm"))
    writer.SetCompressor("JPEG")
    writer.UseCompressionOn()
    for frame in voxels.T:
        writer.Execute(sitk.GetImageFromArray(frame))
        made = pydicom.dcmread(tmp_path / "itk.dcm")
        encoded += pydicom.encaps.generate_frames(made.PixelData, number_of_frames=1)
    assert "JPEG Lossless" in made.file_meta.TransferSyntaxUID.name
    data = pydicom.dcmread(
        save_multi_frame(tmp_path / "scan", voxels, EYE, groups=RASTER, Modality="OPT", RescaleSlope=2)
    )
    data.file_meta.TransferSyntaxUID, data.PixelData = (
        made.file_meta.TransferSyntaxUID,
        pydicom.encaps.encapsulate(encoded),
    )
    data.save_as(tmp_path / "scan")
    np.testing.assert_array_equal(read_scan(tmp_path / "scan").voxels, 2 * voxels)


def test_each_frame_has_its_own_scale(tmp_path):
    def scaled(index, usual):
        return usual | {"PixelValueTransformationSequence": {"RescaleSlope": index + 1, "RescaleIntercept": -3}}

    scan = read_scan(save_multi_frame(tmp_path / "scan", VOLUME, AFFINE, groups=scaled))
    assert_in_place(scan, VOLUME * np.arange(1, 7) - 3)


def test_white_as_the_lowest_value_is_turned_round(tmp_path):
    save_series(tmp_path, VOLUME, AFFINE, PhotometricInterpretation="MONOCHROME1")
    assert_in_place(read_scan(tmp_path), VOLUME.max() - VOLUME)


def test_a_series_over_nested_folders_with_strays_and_a_slice_exported_twice(tmp_path):
    files = save_series(tmp_path, VOLUME, AFFINE, names=["a/1.2.3", "a/x.IMA", "b/c/IM1", "b/é #2", "5.dcm", "6.DCM"])
    shutil.copy(files[0], tmp_path / "a" / "1.2.3 copy")
    save_series(tmp_path, VOLUME[..., :1], AFFINE, names=["result.dcm"], Modality="SEG")
    for name in ("._5.dcm", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_text("stray")
    (case,) = find_cases(tmp_path, costa_cases)
    assert case.image == tmp_path
    for scan in (read_scan(tmp_path), read_scan(case.image, case.files)):
        assert_in_place(scan)


def test_each_series_is_a_case_and_patients_are_hashed(tmp_path):
    save_series(tmp_path / "a", VOLUME, AFFINE)
    save_series(tmp_path / "a", VOLUME + 1, AFFINE, names=list("uvwxyz"), SeriesNumber=7)
    save_multi_frame(tmp_path / "b" / "tof.dcm", VOLUME, AFFINE, PatientID="other")
    shutil.copytree(tmp_path / "b", tmp_path / "c")
    cases = {case.name: case for case in find_cases(tmp_path, costa_cases)}

    assert cases.keys() == {"series_5", "series_7", "b", "c"}
    assert cases["series_5"].patient == cases["series_7"].patient != cases["b"].patient == cases["c"].patient
    assert "424242" not in cases["series_5"].patient
    assert_in_place(read_scan(cases["series_7"].image, cases["series_7"].files), VOLUME + 1)
    with pytest.raises(UqsegError, match="a holds several DICOM series"):
        read_scan(tmp_path / "a")
    (tmp_path / "list.csv").write_text("image,patient\nb,\nc/tof.dcm,p7\n")
    assert [case.patient for case in find_cases(tmp_path / "list.csv", costa_cases)] == [cases["b"].patient, "p7"]


def test_a_label_needs_geometry_where_the_slices_numbers_and_places_disagree(tmp_path):
    save_series(tmp_path / "series", VOLUME, AFFINE * [1, 1, -1, 1])
    scan, mask = read_scan(tmp_path / "series"), (VOLUME > 900).astype(np.uint8)
    label, _ = read_label(save_nifti(tmp_path / "label.nii", mask, AFFINE * [1, 1, -1, 1]), scan, LabelRules())
    np.testing.assert_array_equal(label, scan.voxels > 900)
    with pytest.raises(UqsegError, match="has no geometry"):
        read_label(save_nifti(tmp_path / "bare.nii", mask, np.eye(4)), scan, LabelRules())


def rewrite(file, **values):
    data = pydicom.dcmread(file)
    data.update(values)
    data.save_as(file)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda files: files[2].unlink(), "missing slice: the gap after slice 2 is 1.6, not 0.8 mm"),
        (lambda files: rewrite(files[2], ImagePositionPatient=[-3, 4, 6.8]), "unevenly spaced"),
        (lambda files: rewrite(files[2], ImagePositionPatient=[-3, 4, 5]), "several volumes"),
        (lambda files: rewrite(files[0], ImageOrientationPatient=[1, 0, 0, 0, 0, 1]), "not parallel"),
        (lambda files: rewrite(files[0], PixelSpacing=[1, 1]), "differ in size"),
    ],
)
def test_a_series_that_is_not_one_whole_volume(tmp_path, damage, cause):
    damage(save_series(tmp_path / "tof", VOLUME, AFFINE))
    with pytest.raises(UqsegError, match=f"tof.*{cause}"):
        read_scan(tmp_path / "tof")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_last_slice_that_is_cut_short_anywhere_never_gives_a_shorter_volume(tmp_path):
    last = save_series(tmp_path, VOLUME, AFFINE, names=[f"{index}.dcm" for index in range(6)])[-1]
    whole = last.read_bytes()
    for size in [*range(0, 1100, 23), len(whole) - 10]:
        last.write_bytes(whole[:size])
        (case,) = find_cases(tmp_path, costa_cases)
        with pytest.raises(UqsegError, match=r"5\.dcm: it is damaged"):
            read_scan(case.image, case.files)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_header_is_read_or_refused_and_never_stops_the_search(tmp_path):
    path = save_multi_frame(tmp_path / "oct.dcm", VOLUME, EYE, Modality="OPT")
    whole, generator, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in range(132, 900, 5):
        path.write_bytes(whole[:place] + bytes([generator.choice([0, 45, 92, 255])]) + whole[place + 1 :])
        try:
            (case,) = find_cases(tmp_path, costa_cases)
            read_scan(case.image, case.files)
        except UqsegError:
            refused += 1
    assert refused > 20


def test_a_header_with_too_many_frames(tmp_path):
    path = save_multi_frame(tmp_path / "scan.dcm", VOLUME, AFFINE, NumberOfFrames=2_000_000_000)
    with pytest.raises(UqsegError, match="the limit is"):
        read_scan(path)


def star(index):
    reach = 200 * np.array([np.sin(index * np.pi / 6), np.cos(index * np.pi / 6)])
    return [*(300 - reach), *(300 + reach)]


def turning(index, usual):
    angle = index * np.pi / 6
    return usual | {
        "PlaneOrientationSequence": {
            "ImageOrientationPatient": [round(np.cos(angle), 6), 0, round(np.sin(angle), 6), 0, 1, 0]
        }
    }


VOXEL, PIXEL = (pytest.approx(0.012 * 0.004 * 0.12), "mm3"), (pytest.approx(0.012 * 0.004), "mm2")


@pytest.mark.parametrize(
    ("groups", "amount"),
    [
        (None, VOXEL),
        (RASTER, VOXEL),
        (on_photograph(lambda index: [round(10.4 * index), 50, round(10.4 * index), 450]), VOXEL),
        (on_photograph(star), PIXEL),
        (on_photograph(lambda index: [index**2, 50, index**2, 450]), PIXEL),
        (on_photograph(lambda index: [10 * index, 50, 30, 70, 10 * index, 90], "NONLINEAR"), PIXEL),
        (turning, PIXEL),
        (lambda i, usual: usual | {"PlanePositionSequence": {"ImagePositionPatient": [0, 0, i**2 / 10]}}, PIXEL),
        (lambda _, usual: {"PixelMeasuresSequence": usual["PixelMeasuresSequence"]}, PIXEL),
        (lambda *_: {}, (1, "voxels")),
    ],
)
def test_b_scans_give_a_volume_only_where_they_are_parallel_and_evenly_spaced(tmp_path, groups, amount):
    scan = read_scan(save_multi_frame(tmp_path / "oct.dcm", VOLUME, EYE, groups=groups, Modality="OPT"))
    np.testing.assert_array_equal(scan.voxels, VOLUME)
    assert scan.grid.voxel_amount == amount
