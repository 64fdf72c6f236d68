import weakref
from contextlib import contextmanager
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.inferers import sliding_window_inference
from torch import nn

from bundles.retouch_uq.scripts import UNet
from uqseg.errors import UqsegError
from uqseg.sampling.accumulator import entropy
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.methods import Method
from uqseg.sampling.passes import MCDropout
from uqseg.sampling.tiling import Slices, Windows


class Members(Method):
    @contextmanager
    def sampler(self, network):
        yield lambda batch: (member(batch) for member in network)


def window_dependent_networks(count, classes=2):
    torch.manual_seed(0)
    return nn.ModuleList(
        nn.Sequential(nn.Conv3d(1, 3, 3, padding=1), nn.InstanceNorm3d(3), nn.Conv3d(3, classes, 1))
        for _ in range(count)
    )


@torch.no_grad()
def test_windows_match_monai_with_stacked_samples():
    # On this shape MONAI places its windows where we do; with sides of 8 it would also clamp its weights.
    networks, image, size = window_dependent_networks(4), torch.randn(1, 1, 20, 14, 14), (8, 8, 8)
    bell = torch.exp(-0.5 * (torch.arange(8) - 3.5) ** 2)
    weights = bell[:, None, None] * bell[:, None] * bell
    stack = torch.cat(
        [
            sliding_window_inference(image, size, 1, lambda x, net=net: net(x).softmax(1), roi_weight_map=weights)
            for net in networks
        ]
    )

    (estimate,) = SamplingInferer(Members(4), Windows(size), measures="variance")(image, networks)

    torch.testing.assert_close(estimate.probabilities, stack.mean(0))
    torch.testing.assert_close(estimate.maps["variance"], stack.var(0, correction=0).mean(0))
    torch.testing.assert_close(estimate.maps["entropy"], entropy(stack.mean(0)))


@given(
    shape=st.tuples(*[st.integers(2, 14)] * 3),
    size=st.tuples(*[st.integers(4, 9)] * 3),
    overlap=st.sampled_from([0, 0.25, 0.5, 0.7]),
    multiple=st.sampled_from([1, 4]),
)
def test_any_tiling_of_a_pointwise_network_gives_the_whole_volume_result(shape, size, overlap, multiple):
    torch.manual_seed(0)
    networks, image = nn.ModuleList(nn.Conv3d(1, 3, 1) for _ in range(2)), torch.randn(1, 1, *shape)
    stack = torch.cat([network(image).softmax(1) for network in networks]).detach()
    tiling = Windows(size, overlap=overlap, size_multiple=multiple)

    (estimate,) = SamplingInferer(Members(2), tiling, measures="variance")(image, networks)

    torch.testing.assert_close(estimate.probabilities, stack.mean(0))
    torch.testing.assert_close(estimate.maps["variance"], stack.var(0, correction=0).mean(0))


@torch.no_grad()
def test_uneven_windows_with_triple_overlap_blend_by_their_gaussian_weights():
    (network,), image = window_dependent_networks(1, classes=3), torch.randn(1, 1, 13, 11, 8)
    bell = torch.exp(-0.5 * (torch.arange(8) - 3.5) ** 2)
    weights = bell[:, None, None] * bell[:, None] * bell
    total = torch.zeros(1, 3, 13, 11, 8)
    for x, y in product([0, 2, 3, 5], [0, 2, 3]):
        total[..., x : x + 8, y : y + 8, :] += weights * network(image[..., x : x + 8, y : y + 8, :]).softmax(1)

    (estimate,) = SamplingInferer(Method(), Windows((8, 8, 8), overlap=0.75))(image, network)

    torch.testing.assert_close(estimate.probabilities, (total / total.sum(1))[0])


@pytest.mark.parametrize(("whole_volume", "passes"), [("true", 1), ("false", 8)])
def test_whole_volume_is_one_padded_pass(whole_volume, passes):
    network, shapes = nn.Conv3d(1, 2, 1), []
    network.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape[2:]))
    tiling = Windows((8, 8, 8), size_multiple=4, whole_volume=whole_volume)
    SamplingInferer(Method(), tiling)(torch.randn(1, 1, 13, 10, 9), network)
    assert shapes == [(16, 12, 12) if passes == 1 else (8, 8, 8)] * passes


def test_samples_are_not_kept():
    network, outputs, most_alive = nn.Conv3d(1, 2, 1), [], []

    class Watched(Windows):
        def tiles(self, image):
            for tile in super().tiles(image):

                def finish(index, output, tile=tile):
                    sample = tile.finish(index, output)
                    outputs.append(weakref.ref(sample))
                    most_alive.append(sum(alive() is not None for alive in outputs))
                    return sample

                yield type(tile)(tile.batch, tile.box, finish)

    SamplingInferer(Method(30), Watched((8, 8, 8)), measures="variance")(torch.randn(1, 1, 12, 8, 8), network)
    assert len(outputs) == 60
    assert max(most_alive) <= 2


@pytest.fixture
def unet():
    torch.manual_seed(0)
    return UNet(3, [4, 8], dropout=0.3)


def test_mc_dropout_varies_with_batch_norm_frozen_and_leaves_no_trace(unet):
    image, before = torch.rand(1, 1, 3, 16, 16), {name: value.clone() for name, value in unet.state_dict().items()}
    generator = torch.get_rng_state()

    (estimate,) = SamplingInferer(MCDropout(5), Slices(), measures="variance")(image, unet.eval())

    assert estimate.maps["variance"].mean() > 0
    torch.testing.assert_close(unet.state_dict(), before, rtol=0, atol=0)
    assert not any(module.training for module in unet.modules())
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_result_depends_on_the_seed_and_not_on_earlier_scans(unet):
    images = torch.rand(2, 1, 2, 16, 16)
    _, second = SamplingInferer(MCDropout(3), Slices())(images, unet)
    (alone,) = SamplingInferer(MCDropout(3), Slices())(images[1:], unet)
    (reseeded,) = SamplingInferer(MCDropout(3), Slices(), seed=1)(images[1:], unet)
    assert torch.equal(second.probabilities, alone.probabilities)
    assert not torch.equal(reseeded.probabilities, alone.probabilities)
    assert unet.training


def test_the_baseline_is_one_softmax_of_each_slice(unet):
    image = torch.rand(1, 1, 5, 192, 256)  # Several batches of slices, the last one short.
    (estimate,) = SamplingInferer(Method(), Slices())(image, unet)
    expected = unet.eval()(image[0].transpose(0, 1)).softmax(1).transpose(0, 1)
    torch.testing.assert_close(estimate.probabilities, expected)
    assert estimate.score_name == "1 - expected Dice"


def test_refusals(unet):
    image = torch.rand(1, 1, 1, 16, 16)
    with pytest.raises(UqsegError, match="Train with --dropout"):
        SamplingInferer(MCDropout(2), Slices())(image, UNet(2, [4, 8], dropout=0))
    with pytest.raises(UqsegError, match="--measures is 'varianse'"):
        SamplingInferer(Method(), Slices(), measures="varianse")
    with pytest.raises(UqsegError, match="not finite"):
        SamplingInferer(Method(), Slices())(image * torch.inf, unet)


@pytest.mark.parametrize(("stretch", "size", "passes"), [(1, (16, 16, 16), 12), (1.3, (16, 16, 20), 6)])
def test_an_axis_a_little_longer_than_the_window_is_taken_whole(stretch, size, passes):
    network, batches, image = nn.Conv3d(1, 2, 1), [], torch.randn(1, 1, 35, 28, 19)
    network.register_forward_pre_hook(lambda _, inputs: batches.append(inputs[0]))
    (estimate,) = SamplingInferer(Method(), Windows((16, 16, 16), size_multiple=4, stretch=stretch))(image, network)
    assert [batch.shape[2:] for batch in batches] == [size] * passes
    assert all(batch.all() for batch in batches)  # No zeros pad the longer axis.
    torch.testing.assert_close(estimate.probabilities, network(image).softmax(1)[0])


@pytest.mark.parametrize("failures", [1, 2])
def test_running_out_of_gpu_memory_part_way_changes_no_result(unet, failures):
    class Greedy(Slices):
        left = failures

        def tiles(self, image):
            yield next(super().tiles(image))
            if self.left:
                self.left -= 1
                raise torch.OutOfMemoryError

    image = torch.rand(1, 1, 2, 16, 16)
    first, second = (SamplingInferer(MCDropout(3), tiling)(image, unet)[0] for tiling in (Slices(), Greedy()))
    assert torch.equal(first.probabilities, second.probabilities)
