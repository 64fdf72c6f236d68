import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from bundles.costa_effens.scripts import TwoStageLoss

_generator = torch.Generator().manual_seed(0)
LOGITS = 3 * torch.randn(3, 2, 4, 5, 6, generator=_generator)
LABEL = (torch.rand(3, 1, 4, 5, 6, generator=_generator) < 0.2).float()
# The last patch's variance lies below the floor of 1e-4.
VARIANCE = torch.rand(3, 1, 4, 5, 6, generator=_generator) * torch.tensor([0.25, 0.01, 1e-5]).view(3, 1, 1, 1, 1)
Y = one_hot(LABEL[:, 0].long()).movedim(-1, 1)
U = torch.stack([patch / max(patch.max(), 1e-4) for patch in VARIANCE])
PAPER = TwoStageLoss([0.1, 0.9], uncertainty_weight=10)


def weighted_cross_entropy(logits):
    return cross_entropy(logits, LABEL[:, 0].long(), torch.tensor([0.1, 0.9]))


def test_stage_one_is_weighted_cross_entropy():
    torch.testing.assert_close(PAPER(LOGITS, LABEL), weighted_cross_entropy(LOGITS))


def test_stage_two_adds_ten_times_l_u():
    l_u = -(U * Y * LOGITS.log_softmax(1)).mean()
    torch.testing.assert_close(
        PAPER(LOGITS, torch.cat([LABEL, VARIANCE], 1)), weighted_cross_entropy(LOGITS) + 10 * l_u
    )


def test_the_gradient_is_that_of_the_printed_formula_and_none_reaches_u():
    logits, variance = LOGITS.clone().requires_grad_(), VARIANCE.clone().requires_grad_()
    printed = weighted_cross_entropy(logits) - 10 * (U * Y * (U * logits.softmax(1)).log()).mean()
    ours, to_variance = torch.autograd.grad(PAPER(logits, torch.cat([LABEL, variance], 1)), [logits, variance])
    torch.testing.assert_close(ours, torch.autograd.grad(printed, logits)[0])
    assert not to_variance.any()


def test_zero_variance_and_extreme_half_precision_logits_stay_finite():
    torch.testing.assert_close(PAPER(LOGITS, torch.cat([LABEL, 0 * VARIANCE], 1)), PAPER(LOGITS, LABEL))
    assert PAPER((LOGITS.sign() * 6e4).half(), torch.cat([LABEL, VARIANCE], 1)).isfinite()


def test_the_dice_term():
    vessel = LOGITS.softmax(1)[:, 1:]
    dice = (2 * (vessel * LABEL).sum() + 1) / (vessel.sum() + LABEL.sum() + 1)
    added = TwoStageLoss([0.1, 0.9], 10, dice_weight=2)(LOGITS, LABEL) - PAPER(LOGITS, LABEL)
    assert added.item() == pytest.approx(2 * (1 - dice.item()), abs=1e-5)
