import pytest
import torch
from monai.bundle import ConfigParser
from torch import nn

from bundles.retouch_uq.scripts import FluidLoss, UNet
from tests.helpers import OCT, ROOT


def test_the_papers_network():
    with torch.device("meta"):
        network = UNet(4)
    widths = [64, 128, 256, 512, 1024]

    def block(inputs, width):
        return 9 * inputs * width + 9 * width * width + 4 * width

    down = sum(map(block, [1, *widths], widths))
    up = sum(8 * width * width + width + block(2 * width, width) for width in widths[:-1])
    assert sum(parameter.numel() for parameter in network.parameters()) == down + up + 64 * 4 + 4 == 31_036_676
    rates = [module.p for module in network.modules() if isinstance(module, nn.Dropout)]
    assert rates == [0.2] * 4 + [0] + [0.2] * 4


def test_the_loss_is_dice_without_background_plus_cross_entropy():
    loss = FluidLoss(ConfigParser.load_config_file(ROOT / "bundles" / OCT / "configs" / "train.yaml")["loss"])
    torch.manual_seed(0)
    logits, label = torch.randn(3, 4, 8, 8), torch.randint(4, (3, 1, 8, 8))
    p, y = logits.softmax(1), (label == torch.arange(4).view(4, 1, 1)).float()
    dice = 2 * (p * y).sum((0, 2, 3)) / (p + y).sum((0, 2, 3))
    expected = 1 - dice[1:].mean() - (y * p.log()).sum(1).mean()
    assert loss(logits, label.float()).item() == pytest.approx(expected.item(), abs=1e-5)
