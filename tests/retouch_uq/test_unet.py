import pytest
import torch
from monai.bundle import ConfigParser
from torch import nn

from bundles.retouch_uq.scripts import FluidLoss, UNet
from tests.helpers import OCT, ROOT
from uqseg.runtime import Runtime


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


def test_the_papers_loss_is_dice_without_background_plus_cross_entropy():
    loss = FluidLoss(ConfigParser.load_config_file(ROOT / "bundles" / OCT / "configs" / "paper.yaml")["loss"])
    torch.manual_seed(0)
    logits, label = torch.randn(3, 4, 8, 8), torch.randint(4, (3, 1, 8, 8))
    p, y = logits.softmax(1), (label == torch.arange(4).view(4, 1, 1)).float()
    dice = 2 * (p * y).sum((0, 2, 3)) / (p + y).sum((0, 2, 3))
    expected = 1 - dice[1:].mean() - (y * p.log()).sum(1).mean()
    assert loss(logits, label.float()).item() == pytest.approx(expected.item(), abs=1e-5)


@torch.no_grad()
def test_the_folded_network_gives_the_same_outputs_with_and_without_dropout():
    torch.manual_seed(0)
    network, images = UNet(3, [4, 6, 8], dropout=0.3), torch.rand(2, 2, 1, 16, 24).unbind()
    for name, values in network.state_dict().items():
        if values.ndim == 1:
            values.uniform_(0.5, 1.5) if "var" in name else values.normal_()
    pair = Runtime("cpu", amp=False).place(network.eval()), network.for_sampling()

    for seed, (image, live) in enumerate([(images[0], False), (images[0], True), (images[0], True), (images[1], True)]):
        outputs = []
        for module in pair:
            nn.ModuleList(layer for layer in module.modules() if isinstance(layer, nn.Dropout)).train(live)
            torch.manual_seed(seed)
            outputs.append(module(image))
        torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
