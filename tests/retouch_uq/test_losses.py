import math

import pytest
import torch
from monai.losses import DiceCELoss

from bundles.retouch_uq.scripts import ErrorHead, FluidLoss, UNet, VarianceHead, training_loss
from tests.helpers import read_json

# Three pixels with a fluid probability of 0.2, 0.5 and 0.9, of which the last two are fluid.
LOGITS = torch.tensor([[[[0.8, 0.5, 0.1]], [[0.2, 0.5, 0.9]]]]).log()
LABEL = torch.tensor([[[[0.0, 1, 1]]]])
CE = -math.log(0.8 * 0.5 * 0.9) / 3
FLUID, BACKGROUND = 1 - 2 * 1.4 / (1.6 + 2), 1 - 2 * 0.8 / (1.4 + 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ce", CE),
        ("weighted_ce", -(0.1 * math.log(0.8) + 0.9 * math.log(0.5 * 0.9)) / 1.9),
        ("dice", (FLUID + BACKGROUND) / 2),
        ("foreground_dice", FLUID),
        ("dice_ce", (FLUID + BACKGROUND) / 2 + CE),
        ("foreground_dice_ce", FLUID + CE),
    ],
)
def test_the_six_losses_worked_out_on_paper(name, value):
    assert FluidLoss(name, class_voxels=[900, 100])(LOGITS, LABEL).item() == pytest.approx(value, abs=1e-5)


def test_the_default_is_monais_and_a_users_own_loss_is_taken():
    own = DiceCELoss(include_background=False, to_onehot_y=True, softmax=True, batch=True)
    torch.testing.assert_close(FluidLoss("foreground_dice_ce")(LOGITS, LABEL), own(LOGITS, LABEL))
    assert training_loss(own, UNet(2, [2, 2]), []) is own


def test_a_class_that_training_lacks_gets_no_weight():
    assert FluidLoss("weighted_ce", [300, 0, 100]).weights.tolist() == pytest.approx([0.25, 0, 0.75])


def test_attenuation_without_variance_is_the_plain_loss():
    loss = VarianceHead(1, 2).attenuated_loss(
        FluidLoss("foreground_dice_ce"), LOGITS, torch.full_like(LOGITS, -40), LABEL
    )
    assert loss.item() == pytest.approx(FLUID + CE, abs=1e-5)


@pytest.mark.parametrize("loss", ["loss", "attenuated_loss"])
def test_the_variance_rises_where_the_logits_are_wrong_and_falls_where_right(loss):
    torch.manual_seed(0)
    logits = torch.tensor([2.0, -2]).view(1, 2, 1, 1).expand(1, 2, 2, 4000)
    label = torch.tensor([0.0, 1]).view(1, 1, 2, 1).expand(1, 1, 2, 4000)
    log_variance = torch.zeros_like(logits, requires_grad=True)
    getattr(VarianceHead(1, 2), loss)(FluidLoss("ce"), logits, log_variance, label).backward()
    right, wrong = log_variance.grad.sum((0, 1, 3))
    assert wrong < -0.1 < 0 < right


@pytest.mark.parametrize("attenuate", ["false", "true"])
def test_only_attenuation_lets_the_variance_soften_what_the_logits_learn(attenuate):
    torch.manual_seed(0)
    loss = training_loss("ce", UNet(2, [2, 2], learned_map="logit_variance"), [], attenuate)
    # A sure error, whose two logits each have a variance of 100.
    output = torch.tensor([3.0, -3, math.log(100), math.log(100)]).view(1, 4, 1, 1).repeat(1, 1, 1, 4000)
    loss(output.requires_grad_(), torch.ones(1, 1, 1, 4000)).backward()
    pull = output.grad[0, 0].sum().item()
    assert pull < 0.2 if attenuate == "true" else pull == pytest.approx(torch.tensor(6.0).sigmoid().item(), rel=1e-4)


def test_the_error_target_is_one_where_the_mask_is_wrong_and_passes_no_gradient():
    logits = torch.tensor([[[[1.0, 1, 0]], [[0, 0, 1]]]], requires_grad=True)
    output = torch.zeros(1, 1, 1, 3, requires_grad=True)
    ErrorHead(1, 2).loss(lambda *_: 0, logits, output, LABEL).backward()
    assert (output.grad.flatten() < 0).tolist() == [False, True, False]
    assert logits.grad is None


def test_the_default_loss_gives_a_small_cyst_as_much_weight_as_a_large_one():
    label = torch.zeros(2, 1, 40, 40)
    label[0, :, :2, :10] = label[1, :, :30] = 1
    found = torch.stack([torch.zeros_like(label[0]), label[1]])
    logits = 30 * torch.cat([1 - found, found], 1)
    patches, batch = (FluidLoss(name).dice(logits, label) for name in ("patch_dice_ce", "foreground_dice_ce"))
    assert (patches, batch) == pytest.approx(((1 - 20 / 40) / 2, 1 - 2400 / 2420), abs=1e-4)


def test_a_resumed_run_keeps_its_loss_and_a_new_one_takes_the_default(oct_model, tmp_path):
    def loss_of(**options):
        return read_json(oct_model.train_again(tmp_path, **options).folder / "model.json")["provenance"]["settings"][
            "loss"
        ]

    assert [loss_of(loss="ce"), loss_of(resume=True), loss_of()] == ["ce", "ce", "patch_dice_ce"]
