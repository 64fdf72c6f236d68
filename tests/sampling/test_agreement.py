from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uqseg.sampling.agreement import Agreement, expected_dice


def pairwise_dice(masks, channels, tiles=1):
    agreement = Agreement(len(masks), channels, torch.device("cpu"))
    for tile in masks.chunk(tiles, dim=1):
        for index, mask in enumerate(tile):
            agreement.add(index, torch.eye(channels)[:, mask])
        agreement.finish_tile()
    return agreement.pairwise_dice()


@given(samples=st.integers(2, 20), channels=st.integers(2, 4), tiles=st.integers(1, 3), seed=st.integers(0, 99))
def test_pairwise_dice_matches_a_loop_over_pairs(samples, channels, tiles, seed):
    masks = np.random.default_rng(seed).integers(channels, size=(samples, 60))
    pairs = [2 * ((a == b) & (a > 0)).sum() / ((a > 0).sum() + (b > 0).sum()) for a, b in combinations(masks, 2)]
    assert pairwise_dice(torch.from_numpy(masks), channels, tiles) == pytest.approx(np.mean(pairs))


def test_empty_masks_agree_with_each_other_only():
    assert pairwise_dice(torch.tensor([[0, 0], [0, 0]]), 2) == 1
    assert pairwise_dice(torch.tensor([[0, 0], [0, 0], [1, 0]]), 2) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("foreground", "dice"), [([0.9, 0.6, 0.2], 2 * 1.5 / (2 + 1.7)), ([1.0, 0.0], 1), ([0.01, 0.3], 0.7)]
)
def test_expected_dice(foreground, dice):
    foreground = torch.tensor(foreground)
    assert expected_dice(torch.stack([1 - foreground, foreground])) == pytest.approx(dice)
