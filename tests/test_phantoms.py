import numpy as np
import pytest
from scipy import ndimage

from bundles.costa_effens import scripts as mra
from bundles.retouch_uq import scripts as oct
from tests.helpers import save_nifti, touch
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError


def simulated(folder, scripts, **options):
    scripts.simulate(folder, unlabelled=0, **options)
    cases = find_cases(folder, oct.retouch_cases if scripts is oct else mra.costa_cases)
    return [(case, read_scan(case.image), read_scan(case.label).voxels) for case in cases]


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("eyes"), oct, scans=9)


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("heads"), mra, scans=8)


def best_threshold_dice(image, label):
    """The Dice of the best threshold for this very scan, whether it keeps the bright voxels or the dark ones."""
    inside, every = np.bincount(image[label > 0], minlength=int(image.max()) + 1), np.bincount(image.ravel())
    return max((2 * inside[::way].cumsum() / (every[::way].cumsum() + inside.sum())).max() for way in (1, -1))


@pytest.mark.parametrize("scans", ["eyes", "heads"])
def test_no_threshold_solves_the_phantom(request, scans):
    scans = request.getfixturevalue(scans)
    assert np.mean([best_threshold_dice(scan.voxels, label) for _, scan, label in scans if label.any()]) < 0.6
    assert all(scan.simulated for _, scan, _ in scans)


def test_oct_has_three_vendors_three_fluids_and_healthy_eyes(eyes):
    looks = {case.group: (scan.voxels.dtype.name, scan.grid.shape[1]) for case, scan, _ in eyes}
    assert looks == {"Cirrus": ("uint8", 320), "Spectralis": ("uint16", 192), "Topcon": ("uint8", 256)}
    assert {value for *_, label in eyes for value in np.unique(label)} == {0, 1, 2, 3}
    assert any(not label.any() for *_, label in eyes)


def test_irf_lies_above_srf_and_srf_above_ped(eyes):
    for *_, label in eyes:
        deepest_so_far = np.maximum.accumulate(label, axis=1)
        assert (label[label > 0] == deepest_so_far[label > 0]).all()


def test_mra_has_six_centres_heads_with_and_without_skull_and_vessels_of_many_sizes(heads):
    assert len({case.group for case, *_ in heads}) == 6
    assert len({tuple(scan.grid.spacing.round(3)) for _, scan, _ in heads}) == 5
    assert {bool((scan.voxels == 0).mean() > 0.3) for _, scan, _ in heads} == {True, False}
    _, scan, label = heads[0]
    assert ndimage.distance_transform_edt(label, scan.grid.spacing).max() > 1.5
    assert (label > ndimage.binary_opening(label)).sum() > 0.2 * label.sum()


@pytest.mark.parametrize(("scripts", "shape"), [(oct, (64, 64, 4)), (mra, (48, 48, 24))])
def test_the_seed_alone_decides_a_scan(tmp_path, scripts, shape):
    runs = {"first": {"scans": 1}, "longer": {"scans": 2}, "other": {"scans": 1, "seed": 1}}
    first, longer, other = (simulated(tmp_path / name, scripts, shape=shape, **run)[0][1] for name, run in runs.items())
    np.testing.assert_array_equal(first.voxels, longer.voxels)
    assert not np.array_equal(first.voxels, other.voxels)


def test_a_given_mask_becomes_the_vessels(tmp_path):
    mask = np.zeros((60, 60, 30), np.uint8)
    mask[10:50, 20:26, 10:16] = mask[10:16, 26:50, 10:16] = 9
    save_nifti(tmp_path / "masks" / "mask.nii", mask, np.diag([0.5, 0.5, -0.5, 1]))
    ((_, scan, label),) = simulated(tmp_path / "data", mra, scans=1, mask_dir=tmp_path / "masks")
    assert label.sum() * scan.grid.voxel_amount[0] == pytest.approx((mask > 0).sum() / 8, rel=0.1)
    assert scan.voxels[label > 0].mean() > 2 * scan.voxels[label == 0].mean()


@pytest.mark.parametrize("scripts", [oct, mra])
def test_a_folder_with_files_is_never_written_to(tmp_path, scripts):
    touch(tmp_path, "real.nii")
    with pytest.raises(UqsegError, match="is not empty"):
        scripts.simulate(tmp_path)
