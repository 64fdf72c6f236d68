from collections import Counter
from functools import partial

import pytest
import torch
from monai.networks.nets import UNet
from torch import nn

from bundles.costa_effens.scripts import Baseline, EfficientEnsemble, LayerSelector, VesselEnsemble
from bundles.costa_effens.scripts.selector import Choice
from uqseg.errors import UqsegError
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.tiling import Windows
from uqseg.training.muon import Muon

IMAGE = torch.rand(2, 1, 16, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return VesselEnsemble(widths=[4, 8, 8])


def choices(network):
    return [module for module in network.modules() if isinstance(module, Choice)]


@pytest.mark.parametrize(("submodels", "count"), [(3, 5_820_774), (1, 1_940_258)])
def test_the_papers_parameter_and_layer_counts(submodels, count):
    network = VesselEnsemble(submodels=submodels)
    assert sum(parameter.numel() for parameter in network.parameters()) == count
    assert network.selector.layers == 7


@pytest.mark.parametrize("optimizer", [partial(torch.optim.AdamW, fused=True), Muon])
def test_only_the_picked_layers_get_gradients_and_updates(network, optimizer):
    optimizer = optimizer(network.parameters(), lr=0.01, weight_decay=0.1)
    for _ in range(4):
        before = {parameter: parameter.clone() for parameter in network.parameters()}
        optimizer.zero_grad()
        network(IMAGE).square().mean().backward()
        optimizer.step()
        for choice in choices(network):
            for index, copy in enumerate(choice.copies):
                picked = index == network.selector.picks[choice.layer]
                assert all((parameter.grad is not None) == picked for parameter in copy.parameters())
                assert torch.equal(copy.weight, before[copy.weight]) != picked


def test_a_norm_goes_with_its_convolution_and_sub_models_start_apart():
    network = LayerSelector(
        lambda: UNet(3, 1, 2, (4, 8), (2,), norm=("instance", {"affine": True}), act="relu"), 3, IMAGE
    )
    layers = [(choice.layer, type(choice.copies[0]).__name__) for choice in choices(network)]
    assert layers[:4] == [(0, "Conv3d"), (0, "InstanceNorm3d"), (1, "Conv3d"), (1, "InstanceNorm3d")]
    first, second, _ = choices(network)[0].copies
    assert not torch.equal(first.weight, second.weight)


def test_picks_are_uniform_and_independent():
    torch.manual_seed(0)
    selector = LayerSelector(lambda: nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)), 3, torch.ones(1, 1))
    members = Counter()
    for _ in range(1800):
        selector(torch.ones(1, 1))
        members[tuple(selector.picks)] += 1
    assert len(members) == 9
    assert all(150 < count < 250 for count in members.values())


def test_a_member_of_one_sub_model_is_that_backbone():
    def build():
        return UNet(3, 1, 2, (4, 8), (2,), num_res_units=1)

    torch.manual_seed(0)
    backbones = [build() for _ in range(3)]
    torch.manual_seed(0)
    selector = LayerSelector(build, 3, IMAGE)
    for index, backbone in enumerate(backbones):
        with selector.member([index] * selector.layers):
            torch.testing.assert_close(selector(IMAGE), backbone(IMAGE))


def test_batch_norm_gives_way_to_instance_norm_and_says_so(caplog):
    selector = LayerSelector(lambda: nn.Sequential(nn.Conv3d(1, 2, 1), nn.BatchNorm3d(2)), 3, IMAGE)
    assert {type(copy) for copy in choices(selector)[1].copies} == {nn.InstanceNorm3d}
    assert "batch norm" in caplog.text


def test_every_window_of_a_sample_uses_the_same_member(network):
    passes = []
    network.register_forward_hook(lambda *_: passes.append(network.selector.picks))
    SamplingInferer(EfficientEnsemble(5), Windows((8, 16, 16)))(IMAGE[:1], network)
    assert passes == passes[:5] * 3
    assert len({tuple(picks) for picks in passes}) > 1


def test_a_method_that_the_network_cannot_serve_names_the_training_option(network):
    with pytest.raises(UqsegError, match="Train with --method baseline"):
        Baseline().check(network)
    with pytest.raises(UqsegError, match="Train with --submodels 3"):
        EfficientEnsemble(2).check(VesselEnsemble(widths=[4, 8], submodels=1))
