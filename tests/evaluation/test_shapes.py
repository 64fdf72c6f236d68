import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance
from scipy import ndimage

from uqseg.evaluation.ranking import plain
from uqseg.evaluation.shapes import band_around, boundary_distance, cldice, skeleton, surface_distances

SPACING = np.array([2.0, 0.5, 0.7])


def blobs(seed, shape=(9, 14, 12)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return field > np.percentile(field, 85)


@pytest.mark.parametrize("seed", range(3))
def test_surface_distances_match_monai(seed):
    mask, reference = blobs(seed), blobs(seed + 10)
    pair = [torch.from_numpy(voxels)[None, None] for voxels in (mask, reference)]
    options = {"include_background": True, "spacing": SPACING.tolist()}
    assert surface_distances(mask, reference, SPACING) == pytest.approx(
        {
            "hd95": compute_hausdorff_distance(*pair, percentile=95, **options).item(),
            "surface_distance": compute_average_surface_distance(*pair, symmetric=True, **options).item(),
        },
        rel=1e-5,
    )


def test_a_single_b_scan_has_an_outline_and_not_a_face():
    outer, inner = np.zeros((2, 1, 40, 40), bool)
    outer[:, 5:35, 5:35] = inner[:, 8:32, 8:32] = True
    # Were every pixel surface, the inner square's would all lie at distance 0.
    assert 3 <= surface_distances(inner, outer, np.array([9.0, 1, 1]))["surface_distance"] < 3.2


def test_distances_to_an_empty_mask_are_undefined():
    for pair in ((blobs(0), blobs(0) & False), (blobs(0) & False, blobs(0))):
        assert surface_distances(*pair, SPACING) == {"hd95": None, "surface_distance": None}


def test_cldice_worked_out_on_paper():
    assert cldice(10, 5, 20, 20) == pytest.approx(2 / 3)
    assert [plain(cldice(*counts)) for counts in ((0, 0, 9, 0), (4, 0, 9, 0), (4, 0, 0, 0))] == [0, 0, None]


def test_the_skeleton_of_a_tube_is_its_axis():
    tube = np.zeros((9, 9, 30), bool)
    tube[3:6, 3:6, 2:28] = True
    assert {(x, y) for x, y, _ in np.argwhere(skeleton(tube))} == {(4, 4)}
    assert not skeleton(tube & False).any()


@given(seed=st.integers(0, 99), reach=st.tuples(*[st.integers(0, 3)] * 3))
def test_the_band_is_a_dilation(seed, reach):
    mask = np.random.default_rng(seed).random((7, 9, 8)) < 0.004
    expected = ndimage.binary_dilation(mask, np.ones([2 * side + 1 for side in reach]))
    np.testing.assert_array_equal(band_around(mask, reach), np.flatnonzero(expected))


def test_boundary_distance_counts_from_both_sides_and_stays_in_its_slice():
    labels = np.zeros((2, 1, 9), np.uint8)
    labels[0, 0, 3:8] = 1
    everywhere = np.arange(labels.size)
    distances = boundary_distance(labels, everywhere, np.array([1, 1, 0.5]), sliced=True).reshape(2, 9)
    assert distances[0].tolist() == [1, 0.5, 0, 0, 0.5, 1, 0.5, 0, 0]
    assert len(set(distances[1])) == 1 and distances[1, 0] > 1000
    assert len(set(boundary_distance(labels * 0, everywhere, SPACING, sliced=False))) == 1
