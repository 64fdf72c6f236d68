from collections import Counter
from functools import partial

import pytest
import torch
from monai.networks import nets
from monai.networks.nets import UNet
from torch import nn

from bundles.costa_effens.scripts import EfficientEnsemble, LayerSelector, VesselEnsemble
from bundles.costa_effens.scripts.selector import Choice
from uqseg.errors import UqsegError
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.passes import Baseline
from uqseg.sampling.tiling import Windows
from uqseg.training.muon import Muon

IMAGE = torch.rand(2, 1, 16, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return VesselEnsemble(widths=[4, 8, 8])


def choices(network):
    return [module for module in network.modules() if isinstance(module, Choice)]


@pytest.mark.parametrize(
    ("backbone", "widths", "layers", "count"),
    [
        ("unet", [32, 64, 128, 256], 7, 5_820_774),
        ("deepvesselnet", [5, 10, 20, 50], 15, 139_848),
        ("half_unet", [32, 64, 128, 256, 512], 23, 67_726_086),
    ],
)
@pytest.mark.parametrize("submodels", [1, 3])
def test_the_papers_parameter_and_layer_counts(backbone, widths, layers, count, submodels):
    with torch.device("meta"):
        network = VesselEnsemble(backbone, widths, submodels)
    assert sum(parameter.numel() for parameter in network.parameters()) == count // 3 * submodels
    assert network.selector.layers == layers


def test_cross_hair_planes_are_picked_apart_and_the_norm_follows_the_first():
    cross_hair, norm = VesselEnsemble("deepvesselnet", [2, 2, 2, 2]).selector.backbone[:2]
    assert len({plane.layer for plane in cross_hair.planes}) == 3
    assert norm.layer == cross_hair.planes[0].layer
    assert [plane.copies[0].kernel_size for plane in cross_hair.planes] == [(1, 3, 3), (3, 1, 3), (3, 3, 1)]


DYNUNET = {"kernel_size": [3, 3, 3], "strides": [1, 2, 2], "upsample_kernel_size": [2, 2], "filters": [4, 4, 8]}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SegResNet", {"blocks_down": [1, 1, 1], "blocks_up": [1, 1]}),
        ("DynUNet", {"spatial_dims": 3, "in_channels": 1, "out_channels": 2, **DYNUNET}),
    ],
)
def test_any_monai_network_can_be_wrapped(name, arguments):
    torch.manual_seed(0)
    network = VesselEnsemble(name, [1, 1, 1], 3, arguments)
    plain = getattr(nets, name)(**arguments)
    assert len(list(network.parameters())) == 3 * len(list(plain.parameters()))
    assert network.selector.layers == sum(isinstance(m, nn.Conv3d | nn.ConvTranspose3d) for m in plain.modules())

    network(IMAGE).square().mean().backward()
    assert sum(parameter.grad is not None for parameter in network.parameters()) == len(list(plain.parameters()))
    assert not torch.equal(network(IMAGE), network(IMAGE))

    twin = VesselEnsemble(**network.architecture)
    twin.load_state_dict(network.state_dict())
    picks = network.selector.picks
    with network.selector.member(picks), twin.selector.member(picks):
        torch.testing.assert_close(twin(IMAGE), network(IMAGE))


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


def test_every_window_of_a_sample_uses_the_same_member():
    passes, network = [], VesselEnsemble("half_unet", [2, 4])
    network.register_forward_hook(lambda *_: passes.append(network.selector.picks))
    SamplingInferer(EfficientEnsemble(5), Windows((8, 16, 16)))(IMAGE[:1], network)
    assert passes == passes[:5] * 3
    assert len({tuple(picks) for picks in passes}) > 1


def test_a_method_that_the_network_cannot_serve_names_the_training_option(network):
    with pytest.raises(UqsegError, match="Train with --method baseline"):
        Baseline().check(network)
    with pytest.raises(UqsegError, match="Train with --submodels 3"):
        EfficientEnsemble(2).check(VesselEnsemble(widths=[4, 8], submodels=1))
