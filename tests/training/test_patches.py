import numpy as np
import pytest
import torch

from bundles.costa_effens.scripts import Air, Motion, SuppressBackground
from bundles.retouch_uq.scripts import Warp
from uqseg.data.classes import Classes
from uqseg.training.augment import Augment, Blur, Brightness, Gamma, Mirror, Noise
from uqseg.training.patches import PatchLoader


def loader(image, label, **options):
    item = {"image": image.astype(np.float16), "label": label.astype(np.uint8), "label_path": "label"}
    defaults = {"classes": Classes(["a", "b"], [1, 2]), "batch_size": 4, "steps": 25, "foreground_share": 0, "seed": 0}
    return PatchLoader([item], **defaults | options)


def test_foreground_patches_hold_each_class_equally_often():
    label = np.zeros((6, 64, 64))
    label[:5, :20, :20], label[5, 60, 60] = 1, 2
    patches = torch.cat([batch["label"] for batch in loader(label, label, patch_size=[8, 8], foreground_share=1)])
    largest = patches.amax((1, 2, 3))
    assert largest.min() == 1
    assert (largest == 2).float().mean() == pytest.approx(0.5, abs=0.15)


def test_an_automatic_epoch_shows_every_b_scan_once_and_whole():
    image = np.arange(1, 9)[:, None, None] * np.ones((8, 16, 16))
    patches = torch.cat([batch["image"] for batch in loader(image, image == 1, patch_size=[16, 16], steps="auto")])
    assert sorted(patches.amin((1, 2, 3)).tolist()) == list(range(1, 9))


def test_patches_follow_the_seed_and_change_with_the_epoch():
    image = np.random.default_rng(0).random((20, 20, 20))
    first, second = (loader(image, image > 0.9, patch_size=[8, 8, 8], steps=1) for _ in range(2))
    (one,), (two,), (again,) = first, first, second
    assert torch.equal(one["image"], again["image"])
    assert not torch.equal(one["image"], two["image"])


def test_the_variance_map_travels_with_the_label_through_crops_padding_and_flips():
    image = np.random.default_rng(0).integers(1, 100, (20, 20, 6))
    patches = loader(image, image % 2, patch_size=[8, 8, 8], foreground_share=0.5)
    patches.sources[0].weight = 2 * patches.sources[0].image
    for batch in patches:
        cut, target = Augment([Mirror([0, 1, 2])])(batch, "cpu")
        assert torch.equal(target, torch.cat([cut % 2, 2 * cut], 1))
        assert (cut > 0).sum() == 4 * 8 * 8 * 6


def test_mirroring_b_scans_leaves_depth_alone():
    torch.manual_seed(0)
    image = torch.arange(6.0).view(1, 1, 2, 3).repeat(400, 1, 1, 1)
    mirrored, _ = Mirror([1], prob=0.25)(image, image)
    flipped = (mirrored == image.flip(3)).all(3).all(2).flatten()
    assert torch.equal(mirrored[~flipped], image[~flipped])
    assert flipped.float().mean() == pytest.approx(0.25, abs=0.07)


def test_a_warp_without_rotation_or_zoom_is_the_central_crop():
    image = torch.rand(2, 1, 20, 30)
    warped, label = Warp([12, 16], degrees=0)(image, image.round())
    torch.testing.assert_close(warped, image[..., 4:16, 7:23])
    assert torch.equal(label, image.round()[..., 4:16, 7:23])


def test_a_rotation_keeps_circles_round_in_an_oblong_patch_and_the_label_with_the_image():
    torch.manual_seed(0)
    rows, columns = torch.meshgrid(torch.arange(60) - 29.5, torch.arange(120) - 59.5, indexing="ij")
    radius = rows.hypot(columns).expand(8, 1, -1, -1)
    warped, _ = Warp([30, 50], degrees=20, prob=1)(radius, radius)
    torch.testing.assert_close(warped, radius[..., 15:45, 35:85], atol=0.3, rtol=0)

    bar = (rows.abs() < 5).float().expand(8, 1, -1, -1)
    image, label = Warp([30, 50], degrees=20, prob=1, zoom=1.3)(bar, bar)
    assert (image.round() == label).float().mean() > 0.999
    assert not torch.equal(label[0], label[1])


@pytest.mark.parametrize(
    "step", [Blur(1), Gamma(1.5, 1), Noise(0.05, 1), Brightness(0.2, 0.1), Motion(prob=1), SuppressBackground(1)]
)
def test_intensity_steps_change_the_image_but_leave_vessels_in_place(step):
    torch.manual_seed(0)
    label = torch.zeros(4, 1, 24, 16, 16)
    label[:, :, 10:14, 6:10] = 1
    image = 0.1 + 0.8 * label
    changed, same = step(image, label)
    assert same is label
    assert not torch.allclose(changed, image, atol=1e-3)
    assert ((changed > 0.5) == label).float().mean() > 0.995


def test_air_has_no_vessels_and_is_sometimes_all_zero():
    torch.manual_seed(0)
    ones = torch.ones(60, 1, 4, 4, 4)
    image, label = Air(prob=0.5)(ones, ones)
    assert torch.equal(label > 0, image > 0.1)
    assert {0, 1} < set(image.amax((1, 2, 3, 4)).tolist())
