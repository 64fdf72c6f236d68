from copy import deepcopy

import pytest
import torch

from bundles.costa_effens.scripts import VesselEnsemble
from bundles.retouch_uq.scripts import UNet
from uqseg.dropout import Dropout
from uqseg.errors import UqsegError
from uqseg.runtime import Runtime


@pytest.mark.parametrize("build", [lambda: UNet(2, [4, 8]), lambda: VesselEnsemble(widths=[4, 8])])
def test_loose_loading_is_still_strict_and_changes_nothing(build):
    network, weights = build(), build().state_dict()
    before = {name: value.clone() for name, value in network.state_dict().items()}
    name = next(iter(weights))
    misfits = [
        {key: value for key, value in weights.items() if key != name},
        weights | {"extra": torch.zeros(1)},
        weights | {name: torch.zeros(1)},
        weights | {name: weights[name] * torch.nan},
    ]
    for misfit in misfits:
        with pytest.raises(UqsegError, match="The weights"):
            network.load_state_dict(misfit, strict=False)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("p", [0.05, 0.2, 0.9])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(p, layout):
    torch.manual_seed(0)
    ones = torch.ones(3, 7, 129, 131).to(memory_format=layout)
    output = Dropout(p)(ones)
    dropped = (output == 0).float()
    assert dropped.mean((0, 2, 3)) == pytest.approx(p, abs=0.01)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean() == pytest.approx(p * p, abs=0.005)
    assert output.max() == pytest.approx(1 / (1 - p), rel=1e-3)
    assert output.stride() == ones.stride()
    assert Dropout(p).eval()(ones) is ones


def test_networks_run_channels_last():
    network = Runtime("cpu", amp=True).place(UNet(2, [4, 8]))
    assert network(torch.rand(2, 1, 8, 8)).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(("amp", "expected"), [(True, True), ("true", True), ("false", False), ("No", False)])
def test_amp_applies_on_a_gpu_unless_turned_off(monkeypatch, amp, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert Runtime("cuda", amp).amp is expected
    assert Runtime("cpu", amp).amp is False


@pytest.mark.parametrize("backbone", ["unet", "deepvesselnet", "half_unet"])
def test_placing_a_network_changes_neither_its_outputs_nor_its_gradients(backbone):
    torch.manual_seed(0)
    plain, window = VesselEnsemble(backbone, [2, 2, 2, 2], submodels=1), torch.rand(1, 1, 16, 24, 16)
    placed = Runtime("cpu", amp=False).place(deepcopy(plain))
    results = []
    for network in (plain, placed):
        output = network(window)
        results.append([output, *torch.autograd.grad(output.square().mean(), list(network.parameters()))])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-2)


def test_dropout_masks_are_independent_from_pass_to_pass_and_follow_the_seed():
    torch.manual_seed(0)
    dropped = torch.stack([Dropout(0.2)(torch.ones(500)) == 0 for _ in range(400)]).float()
    assert dropped.mean(0).std() == pytest.approx((0.2 * 0.8 / 400) ** 0.5, rel=0.15)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(0.04, abs=0.003)
    torch.manual_seed(0)
    assert torch.equal(Dropout(0.2)(torch.ones(500)) == 0, dropped[0].bool())
