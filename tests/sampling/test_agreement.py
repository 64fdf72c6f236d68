from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uqseg.sampling.agreement import Agreement, expected_dice


def pairwise_dice(masks, channels, tiles=1):
    return 1 - counted(masks, channels, tiles).of_scan()["pairwise_dice"]


def counted(masks, channels, tiles=1, by_slice=False):
    agreement = Agreement(len(masks), channels, torch.device("cpu"), by_slice)
    for tile in masks.chunk(tiles, dim=1):
        for index, mask in enumerate(tile):
            agreement.add(index, torch.eye(channels)[:, mask])
        agreement.finish_tile()
    return agreement


@given(samples=st.integers(2, 20), channels=st.integers(2, 4), tiles=st.integers(1, 3), seed=st.integers(0, 99))
def test_pairwise_dice_matches_a_loop_over_pairs(samples, channels, tiles, seed):
    masks = np.random.default_rng(seed).integers(channels, size=(samples, 60))
    pairs = [2 * ((a == b) & (a > 0)).sum() / ((a > 0).sum() + (b > 0).sum()) for a, b in combinations(masks, 2)]
    assert pairwise_dice(torch.from_numpy(masks), channels, tiles) == pytest.approx(np.mean(pairs))


def by_definition(masks, channels):
    def ratio(part, whole):
        return part / whole if whole else 1

    dice, iou = [], []
    for held in (masks == channel for channel in range(channels)):
        dice += [ratio(2 * (a & b).sum(), a.sum() + b.sum()) for a, b in combinations(held, 2)]
        iou.append(ratio(held.all(0).sum(), held.any(0).sum()))
    return {"idais": 1 - np.mean(dice), "iiou": 1 - np.mean(iou)}


@given(samples=st.integers(2, 11), channels=st.integers(2, 4), seed=st.integers(0, 99))
def test_idais_and_iiou_match_their_definitions_for_the_scan_and_each_slice(samples, channels, seed):
    generator = np.random.default_rng(seed)
    common = generator.integers(channels, size=(4, 9)) * np.array([[0], [1], [1], [1]])
    masks = np.where(
        generator.random((samples, 4, 9)) < 0.1, generator.integers(channels, size=(samples, 4, 9)), common
    )

    agreement = counted(torch.from_numpy(masks), channels, tiles=2, by_slice=True)

    for name, value in by_definition(masks, channels).items():
        assert agreement.of_scan()[name] == pytest.approx(value)
        assert agreement.of_slices()[name] == pytest.approx(
            [by_definition(masks[:, i], channels)[name] for i in range(4)]
        )


def test_a_class_that_no_sample_has_counts_as_full_agreement():
    # Background: Dice 2/3 and IoU 1/2. Class 1: 4/5 and 2/3. Class 2 is absent.
    scores = counted(torch.tensor([[0, 0, 1, 1], [0, 1, 1, 1]]), 3).of_scan()
    assert scores == pytest.approx({"pairwise_dice": 0.2, "idais": 1 - 37 / 45, "iiou": 1 - 13 / 18})


def test_empty_masks_agree_with_each_other_only():
    assert pairwise_dice(torch.tensor([[0, 0], [0, 0]]), 2) == 1
    assert pairwise_dice(torch.tensor([[0, 0], [0, 0], [1, 0]]), 2) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("foreground", "dice"), [([0.9, 0.6, 0.2], 2 * 1.5 / (2 + 1.7)), ([1.0, 0.0], 1), ([0.01, 0.3], 0.7)]
)
def test_expected_dice(foreground, dice):
    foreground = torch.tensor(foreground)
    assert expected_dice(torch.stack([1 - foreground, foreground])) == pytest.approx([dice, dice])
