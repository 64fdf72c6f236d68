import pytest
import torch
from torch import nn

from bundles.retouch_uq.scripts import UNet, rotations
from uqseg.errors import UqsegError
from uqseg.network import Ensemble
from uqseg.sampling.accumulator import entropy
from uqseg.sampling.augmentations import mirror_images
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.passes import TTA, Baseline, DeepEnsemble, DropoutEnsemble, MCDropout, Together
from uqseg.sampling.tiling import Slices, Windows

IMAGE = torch.rand(1, 1, 3, 16, 24, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def ensemble():
    torch.manual_seed(0)
    return Ensemble([UNet(3, [4, 8], 0.3) for _ in range(3)]).eval()


def members_called(ensemble):
    calls = []
    for index, member in enumerate(ensemble.members):
        member.register_forward_hook(lambda *_, index=index: calls.append(index))
    return calls


@torch.no_grad()
def test_an_ensemble_is_the_mean_of_its_members_and_other_methods_use_the_first(ensemble):
    slices = IMAGE[0].transpose(0, 1)
    stack = torch.stack([member(slices).softmax(1).transpose(0, 1) for member in ensemble.members])
    for method, expected in ((DeepEnsemble(3), stack), (DeepEnsemble(2), stack[:2]), (Baseline(), stack[:1])):
        (estimate,) = SamplingInferer(method, Slices(), measures="variance")(IMAGE, ensemble)
        torch.testing.assert_close(estimate.probabilities, expected.mean(0))
        torch.testing.assert_close(estimate.maps["variance"], expected.var(0, correction=0).mean(0))
    torch.testing.assert_close(ensemble(slices).softmax(1).transpose(0, 1), stack.mean(0))


def test_a_dropout_ensemble_samples_its_members_in_turn_and_equally(ensemble):
    calls = members_called(ensemble)
    SamplingInferer(DropoutEnsemble(3, samples=7), Slices())(IMAGE, ensemble)
    assert calls == [0, 1, 2] * 3
    assert not any(module.training for module in ensemble.modules())


def test_methods_together_share_passes_and_get_what_they_get_alone(ensemble):
    methods = [Baseline(), MCDropout(6), DeepEnsemble(3), DropoutEnsemble(3, 6), DropoutEnsemble(2, 6)]
    methods.append(TTA(rotations(3, 20, 0.1)))

    def run(method):
        return SamplingInferer(method, Slices(), measures="all", follow=True, seed=5)(IMAGE, ensemble)

    alone = [run(method)[0] for method in methods]
    calls = members_called(ensemble)
    together = run(Together(methods))

    assert (len(calls), sum(method.samples for method in methods)) == (17, 25)
    for first, second in zip(alone, together, strict=True):
        torch.testing.assert_close([first.probabilities, first.maps], [second.probabilities, second.maps])
        assert (first.scan_measures, first.changes) == (second.scan_measures, second.changes)


def test_changes_are_those_between_runs_with_one_sample_more(ensemble):
    estimates = [SamplingInferer(MCDropout(n), Slices(), follow=True)(IMAGE, ensemble)[0] for n in (1, 2, 3)]
    maps = torch.stack([entropy(estimate.probabilities) for estimate in estimates])
    assert estimates[-1].changes["entropy"] == pytest.approx(maps.diff(dim=0).abs().mean((1, 2, 3)).tolist(), rel=1e-4)


def test_every_tile_draws_its_own_dropout():
    network = nn.Sequential(nn.Dropout(0.5), nn.Conv3d(1, 2, 1))
    (estimate,) = SamplingInferer(MCDropout(1), Windows((4, 4, 4), overlap=0))(torch.ones(1, 1, 8, 4, 4), network)
    assert not torch.equal(*estimate.probabilities.chunk(2, dim=1))


@torch.no_grad()
def test_mirror_tta_undoes_each_of_the_eight_flips():
    network, image = nn.Conv3d(1, 2, 1), torch.randn(1, 1, 9, 7, 5)
    method = TTA(mirror_images(20))
    (estimate,) = SamplingInferer(method, Windows((6, 6, 6), size_multiple=4), measures="variance")(image, network)
    assert len(set(mirror_images(20))) == method.samples == 8
    torch.testing.assert_close(estimate.probabilities, network(image).softmax(1)[0])
    assert estimate.maps["variance"].max() < 1e-10


def test_too_few_networks_name_the_training_option(ensemble):
    with pytest.raises(UqsegError, match=r"has 3\. Train with --method ensemble --members 5"):
        DeepEnsemble(5).check(ensemble)
    with pytest.raises(UqsegError, match="Train with --method dropout_ensemble --members 2"):
        DropoutEnsemble(1, 30).check(ensemble.members[0])
