import numpy as np
import pytest

from bundles.retouch_uq.scripts.paper_dice import bscan_dice, volume_dice


def case(found, true, both):
    return {"curves": {"slices": {"found": found, "true": true, "both": both}}}


# Background and two fluids in three B-scans: one with fluid, a false alarm, and an empty one.
VOLUME = case(
    found=[[90, 10, 0], [95, 5, 0], [100, 0, 0]],
    true=[[80, 20, 0], [100, 0, 0], [100, 0, 0]],
    both=[[80, 10, 0], [95, 0, 0], [100, 0, 0]],
)


def test_volume_dice_skips_what_holds_no_fluid():
    assert volume_dice(VOLUME).tolist() == pytest.approx([2 / 3, 1])
    assert np.isnan(volume_dice(case([[95, 5]], [[100, 0]], [[95, 0]]))).all()


def test_bscan_dice_weights_the_classes_in_either_mask_by_their_rarity():
    expected = [(160 / 170 + 9 * 2 / 3) / 10, 190 / 195 / 10, 1]
    assert bscan_dice(VOLUME, [900, 100, 1]).tolist() == pytest.approx(expected)
