from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from uqseg.data.classes import Classes
from uqseg.data.regrid import Regrid
from uqseg.data.scan import Grid, Scan
from uqseg.results.postprocess import ToScanGridd
from uqseg.results.regions import Regionsd
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.methods import Method
from uqseg.sampling.tiling import Slices, Windows


class Given(Method):
    """Reads sample i's class from the image's i-th digit in base 3, so it works on any tile."""

    def __init__(self, masks, channels):
        super().__init__(len(masks))
        self.channels = channels
        self.image = torch.tensor(sum(mask * 3.0**index for index, mask in enumerate(masks)))[None, None].float()

    def sampler(self, network):
        def sample(batch):
            for index in range(self.samples):
                yield 50.0 * nn.functional.one_hot(batch[:, 0].long() // 3**index % 3, self.channels).movedim(-1, 1)

        return nullcontext(sample)


def regions_of(masks, names, tiling, *, tubes=False, zoom=1, **grid):
    method = Given(masks, len(names) + 1)
    (estimate,) = SamplingInferer(method, tiling, votes=True)(method.image, nn.Identity())
    shape = (masks[0].shape[0], *(zoom * side for side in masks[0].shape[1:]))
    scan = Scan(Path("scan"), np.zeros(shape), Grid(shape, np.diag([2.0, 1, 1, 1]), **grid))
    data = ToScanGridd()({"pred": estimate, "scan": scan, "regrid": Regrid((0, 1, 2), (), shape, masks[0].shape)})
    return Regionsd(Classes(names, list(range(1, len(names) + 1))), tubes=tubes)(data), estimate


def pockets():
    masks = np.zeros((10, 4, 20, 20), int)
    masks[:, 1:3, 2:5, 2:5] = 1
    masks[:7, 1, 10:13, 10:13] = 2
    masks[:4, 3, 15:18, 3:6] = 1
    return masks


@pytest.mark.parametrize("tiling", [Slices(), Windows((4, 8, 8))], ids=["slices", "windows"])
def test_each_pocket_has_its_size_its_place_and_its_share_of_the_samples(tiling):
    data, estimate = regions_of(pockets(), ["a", "b"], tiling)
    keys = ("class", "size", "share_of_samples", "share_in_mask", "voxel", "position_mm")
    assert [[region[key] for key in keys] for region in data["regions"]] == [
        ["a", 18, 0.4, 0, [3, 16, 4], [6, 16, 4]],
        ["b", 18, 0.7, 1, [1, 11, 11], [2, 11, 11]],
        ["a", 36, 1, 1, [1, 3, 3], [2, 3, 3]],
    ]
    # Of the 45 pairs, 21 of one sample with b and one without disagree wholly; 24 differ by a's faint pocket.
    assert estimate.class_scores == pytest.approx([24 / 45 * (1 - 36 / 45), 21 / 45])


def test_on_a_finer_grid_the_pockets_add_up_to_the_mask():
    data, _ = regions_of(pockets(), ["a", "b"], Slices(), zoom=3)
    inside = [region for region in data["regions"] if region["share_in_mask"]]
    assert sum(region["size"] for region in inside) == 2 * np.count_nonzero(data["pred"])
    assert [region["share_of_samples"] for region in inside] == [0.7, 1]


def test_bscans_that_are_no_volume_do_not_connect():
    data, _ = regions_of(pockets(), ["a", "b"], Slices(), irregular=True, slice_axis=0)
    assert data["region_count"] == 4 and data["regions"][0]["position_mm"] is None


def test_a_vessels_doubtful_branch_is_a_piece_and_its_rim_is_none():
    masks = np.zeros((10, 20, 20, 20), int)
    masks[:5, :, 3:8, 3:8] = masks[:, :, 4:7, 4:7] = masks[:6, 10, 5, 7:18] = 1
    (region,) = regions_of(masks, ["vessel"], Windows((12, 12, 12)), tubes=True)[0]["regions"]
    assert (region["size"], region["share_of_samples"], region["voxel"]) == (20, 0.6, [10, 5, 12])


@pytest.mark.parametrize("tubes", [False, True])
def test_an_empty_mask_has_none_and_one_sample_gives_no_share(tubes):
    assert regions_of(np.zeros((2, 2, 8, 8), int), ["a"], Slices(), tubes=tubes)[0]["regions"] == []
    assert {r["share_of_samples"] for r in regions_of(pockets()[:1], ["a", "b"], Slices())[0]["regions"]} == {None}
