from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional

from uqseg.kernels import channels_last, convolve, enlarge, instance_norm_, use_fast_kernels


@pytest.fixture(params=[True, False], ids=["onednn", "torch"])
def either_library(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr("uqseg.kernels._for_onednn", lambda _: False)


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("shape", [(7, 9), (5, 6, 7)])
def test_convolutions_equal_torchs(shape):
    torch.manual_seed(0)
    layer = (nn.Conv2d if len(shape) == 2 else nn.Conv3d)(3, 5, 3, stride=2, padding=1).requires_grad_(False)
    features = torch.randn(2, 3, *shape)
    output = convolve(features, channels_last(layer.weight), layer.bias, stride=2, relu=True)
    torch.testing.assert_close(output, layer(features).relu())


@pytest.mark.usefixtures("either_library")
def test_enlarging_equals_torchs():
    torch.manual_seed(0)
    layer = nn.ConvTranspose3d(3, 5, 3, 2, 1, 1, bias=False).requires_grad_(False)
    features = channels_last(torch.randn(1, 3, 2, 3, 4))
    torch.testing.assert_close(enlarge(features, channels_last(layer.weight)), layer(features))


def test_instance_norm_keeps_its_digits_on_a_large_and_nearly_even_window():
    torch.manual_seed(0)
    features = channels_last(1 + torch.randn(2, 4, 64, 64, 40) * (torch.rand(2, 1, 64, 64, 40) < 0.02))
    expected = functional.instance_norm(features.double()).float()
    torch.testing.assert_close(instance_norm_(features, 1e-5), expected, atol=5e-5, rtol=0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.InstanceNorm3d(3, affine=True),
        lambda: nn.ConvTranspose3d(3, 2, 3, 2, 1, 1),
        lambda: nn.ConvTranspose3d(3, 1, 3, 2, 1, 1, bias=False),
    ],
)
def test_swapped_layers_have_the_same_outputs_and_gradients(build):
    torch.manual_seed(0)
    plain = build().double()
    for parameter in plain.parameters():
        nn.init.normal_(parameter)
    fast = deepcopy(plain)
    use_fast_kernels(fast, torch.device("cpu"))
    features = channels_last(torch.randn(2, 3, 4, 5, 6).double()).requires_grad_()
    towards = torch.randn_like(plain(features))

    results = [
        [output := layer(features), *torch.autograd.grad(output, [features, *layer.parameters()], towards)]
        for layer in (plain, fast)
    ]

    assert type(fast) is not type(plain)
    torch.testing.assert_close(*results)
