import weakref
from collections import Counter
from itertools import combinations, product

import pytest
import torch
from monai.inferers import sliding_window_inference

from bundles.costa_effens.scripts import EfficientEnsemble, VesselEnsemble, unet_members
from bundles.costa_effens.scripts.members import balanced_block
from uqseg.runtime import seeded
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.passes import Baseline
from uqseg.sampling.tiling import Windows


def unet(widths, submodels=3):
    torch.manual_seed(0)
    return VesselEnsemble(widths=widths, submodels=submodels).eval()


@pytest.mark.parametrize("widths", [[3, 5], [4, 6, 8], [3, 4, 5, 6]])
@pytest.mark.parametrize("balanced", [True, False])
@torch.no_grad()
def test_the_mean_and_variance_are_those_of_monai_with_each_member_in_turn(widths, balanced):
    network, method, size = unet(widths), EfficientEnsemble(20, balanced), (16, 24, 16)
    image = torch.rand(1, 1, 28, 24, 16) ** 4
    weights = torch.exp(-0.5 * ((torch.arange(16) - 7.5) / 2) ** 2).view(-1, 1, 1).expand(size)
    with seeded(0, image.device):
        members = method.draw(network)
    stack = []
    for picks in members:
        with network.selector.member(picks):
            stack += sliding_window_inference(image, size, 1, lambda x: network(x).softmax(1), roi_weight_map=weights)

    (estimate,) = SamplingInferer(method, Windows(size), measures="variance")(image, network)

    torch.testing.assert_close(estimate.probabilities, torch.stack(stack).mean(0), atol=1e-5, rtol=0)
    torch.testing.assert_close(estimate.maps["variance"], torch.stack(stack).var(0, correction=0)[1], atol=1e-5, rtol=0)


@torch.no_grad()
def test_a_deterministic_unet_is_sampled_with_its_latest_weights():
    network, image = unet([4, 8], submodels=1), torch.rand(1, 1, 8, 8, 8)
    inferer = SamplingInferer(Baseline(), Windows((8, 8, 8)))
    for _ in range(2):
        torch.testing.assert_close(inferer(image, network)[0].probabilities, network(image).softmax(1)[0])
        for parameter in network.parameters():
            parameter.normal_(0, 0.1)


@torch.no_grad()
def test_shared_layers_run_once_and_are_freed_after_their_last_member(monkeypatch):
    network, outputs, normalise = unet([2, 2, 2, 2]), [], unet_members.instance_norm_

    def watched(features, eps):
        output = normalise(features, eps)
        outputs.append(weakref.ref(output))
        return output

    monkeypatch.setattr(unet_members, "instance_norm_", watched)
    stream = network.for_sampling().members(torch.rand(1, 1, 16, 16, 16), EfficientEnsemble(20, True).draw(network))
    for _ in range(20):
        next(stream)

    assert len(outputs) == 3 + 4 * 9 + 20
    assert not any(output() is not None for output in outputs)


@pytest.mark.parametrize(("submodels", "layers"), list(product([2, 3, 4], [3, 5, 7, 9])))
def test_a_balanced_block_has_no_member_twice_and_uses_every_copy_equally(submodels, layers):
    torch.manual_seed(0)
    block = balanced_block(submodels, layers)
    assert len(set(block)) == len(block) == submodels**3
    for lap in torch.tensor(block).split(submodels**2):
        assert all(column.bincount().tolist() == [submodels] * submodels for column in lap.T)


def test_the_encoders_layers_meet_in_every_pair_of_picks():
    lap = balanced_block(3, 7)[:9]
    assert all(len({(picks[a], picks[b]) for picks in lap}) == 9 for a, b in combinations(range(4), 2))


def test_every_member_is_as_likely_in_each_place():
    torch.manual_seed(0)
    counts = Counter(balanced_block(2, 5)[5] for _ in range(3200))
    assert len(counts) == 32 and 65 < min(counts.values()) <= max(counts.values()) < 135


def test_more_samples_extend_fewer_and_reach_new_paths():
    network, drawn = unet([2, 2, 2, 2]), {}
    for samples in (5, 100):
        torch.manual_seed(0)
        drawn[samples] = EfficientEnsemble(samples, balanced=True).draw(network)
    assert drawn[100][:5] == drawn[5]
    assert len({picks[:5] for picks in drawn[100]}) > 18
