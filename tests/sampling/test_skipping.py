from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from bundles.retouch_uq.scripts import UNet, rotations
from tests.helpers import MRA, OCT, ROOT
from uqseg.bundles import activate
from uqseg.network import Ensemble, Network
from uqseg.sampling.augmentations import Flip
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.methods import Method, Stream
from uqseg.sampling.parts import Part
from uqseg.sampling.passes import TTA, DeepEnsemble, MCDropout, Pass, Passes
from uqseg.sampling.skipping import Skipping
from uqseg.sampling.tiling import Slices, Windows
from uqseg.workflows import open_workflow

SKIPPING = Skipping(0.02, context=6)


class Bright(Network):
    """Finds pixels above `level`, and notes the shapes that it is given."""

    def __init__(self, classes=2, level=0.5, dropout=0.0):
        super().__init__(architecture={}, size_multiple=4)
        self.classes, self.level, self.dropout, self.shapes = classes, level, nn.Dropout(dropout), []

    def forward(self, image):
        self.shapes.append(tuple(image.shape))
        margin = 30 * (self.dropout(image) - self.level)
        return torch.cat([torch.zeros_like(margin), *[margin - 3 * index for index in range(self.classes - 1)]], 1)

    @property
    def pixels(self):
        return sum(np.prod(shape) for shape in self.shapes)


def plain(samples):
    return Passes([Pass(turn) for turn in range(samples)])


def run(method, image, network, skipping=SKIPPING, tiling=None):
    network.shapes = []
    return SamplingInferer(method, tiling or Slices(), measures="all", skipping=skipping)(image, network)[0]


@given(
    spots=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 63), st.integers(0, 95)), max_size=8),
    classes=st.integers(2, 3),
    samples=st.integers(1, 14),
)
def test_a_network_without_chance_gives_the_full_result_wherever_the_spots_lie(spots, classes, samples):
    image, network = torch.zeros(1, 1, 3, 64, 96), Bright(classes)
    for spot in spots:
        image[(0, 0, *spot)] = 0.51
    full, fast = (run(plain(samples), image, network, skipping) for skipping in (None, SKIPPING))
    torch.testing.assert_close([fast.probabilities, fast.maps], [full.probabilities, full.maps])
    assert fast.scan_measures == pytest.approx(full.scan_measures)
    assert all(side % 4 == 0 for shape in network.shapes for side in shape[2:])


def test_later_samples_see_only_the_slices_and_boxes_that_hold_something():
    image, network = torch.zeros(1, 1, 3, 64, 96), Bright()
    image[0, 0, 1, 10:12, 10:12] = image[0, 0, 1:, 50:52, 80:82] = 1
    run(plain(4), image, network)
    assert network.shapes == [(3, 1, 64, 96)] * 2 + [(1, 1, 20, 20), (2, 1, 20, 20)] * 2


def test_a_single_pixel_that_is_only_just_foreground_gets_every_sample():
    image, network = torch.zeros(1, 1, 1, 64, 96), Bright(dropout=0.2)
    image[..., 30, 40] = 0.45
    estimate = run(MCDropout(30), image, network)
    assert len(network.shapes) == 30 and network.pixels < 0.2 * 30 * image.numel()
    assert estimate.probabilities[1, 0, 30, 40] > 0.5 and estimate.maps["variance"][0, 30, 40] > 0.03


def test_a_faint_place_is_given_up_later_and_keeps_its_mean_and_variance():
    class Flickering(Method):
        least_scouts = 1

        @contextmanager
        def sampler(self, network):
            yield lambda batch: Stream(partial(step, batch, index) for index in range(self.samples))

    def step(batch, index, part):
        return network(batch * (index % 2))

    image, network = torch.full((1, 1, 1, 8, 8), 0.43), Bright()
    full, fast = (run(Flickering(30), image, network, skipping) for skipping in (None, SKIPPING))
    # The mean, 0.055, lies between the bounds after four samples and after eight.
    assert len(network.shapes) == 8
    torch.testing.assert_close([fast.probabilities, fast.maps], [full.probabilities, full.maps])


@pytest.mark.parametrize("method", [MCDropout(8), TTA(rotations(8, 20, 0.1)), TTA([Flip((1,))] * 8)])
def test_a_part_gets_the_dropout_noise_and_pooling_grid_of_the_whole(method):
    torch.manual_seed(0)
    network, image = UNet(3, [4, 4], dropout=0.2).eval(), torch.rand(3, 1, 64, 96)
    parts = [
        Part([0, 2], (slice(13, 30), slice(51, 70)), np.tri(17, 19, dtype=bool), 16),
        Part([1], (slice(0, 9), slice(85, 96)), np.ones((9, 11), bool), 16),
    ]

    def outputs(part):
        torch.manual_seed(1)
        with torch.no_grad(), method.sampler(network) as sampler:
            return [
                getattr(output, "probabilities", output) for step in sampler(image).steps for output in [step(part)]
            ]

    for part in parts:
        for alone, in_whole in zip(outputs(part), outputs(None), strict=True):
            assert (alone - in_whole[part.index])[..., torch.from_numpy(part.wanted)].abs().max() < 1e-5


def test_tta_rotates_only_the_parts():
    y, x = torch.meshgrid(torch.arange(96), torch.arange(128), indexing="ij")
    image, network = torch.exp(-((y - 30) ** 2 / 60 + (x - 95) ** 2 / 200))[None, None, None], Bright()
    method = TTA(rotations(12, 20, 0.1))
    full, whole_pixels = run(method, image, network, None), network.pixels
    fast = run(method, image, network)
    assert network.pixels < 0.4 * whole_pixels
    assert (fast.probabilities - full.probabilities).abs().max() < 0.01


@pytest.mark.parametrize("samples", [7, 20, 30])
def test_tta_scouts_with_the_strongest_tilt_each_way_and_ends_with_the_mildest(samples):
    changes = rotations(samples, 20, 0)
    order = TTA(changes).scouting_order
    assert sorted(order) == list(range(samples))
    tilts = [change.strength for change in changes]
    assert [tilts[index] for index in order[:2]] == [max(tilts), min(tilts)]
    assert abs(tilts[order[-1]]) < 4
    assert list(TTA([None, Flip((0,)), Flip((1,))]).scouting_order) == [0, 1, 2]


def test_a_finding_that_only_strong_changes_raise_keeps_its_variance_and_score():
    class Gain(Flip):
        strength = property(lambda self: self.axes[0])

        def apply(self, batch, size_multiple=1):
            return batch * (1 + self.strength / 100)

        def invert(self, probabilities, shape):
            return probabilities

    image, method = torch.zeros(1, 1, 1, 64, 96), TTA([Gain((gain,)) for gain in (1, -1, 5, -5, 2, -2, 150, -50)])
    image[..., 5:9, 5:9], image[..., 50:54, 80:84] = 2, 0.25
    full, fast = (run(method, image, Bright(), skipping) for skipping in (None, SKIPPING))
    assert full.score > 0.05 and fast.score == pytest.approx(full.score)
    torch.testing.assert_close(fast.maps["variance"], full.maps["variance"], atol=1e-3, rtol=0)
    changes = (
        SamplingInferer(method, Slices(), skipping=skipping, follow=True)(image, Bright())[0].changes["entropy"]
        for skipping in (None, SKIPPING)
    )
    assert next(changes) == pytest.approx(next(changes), abs=1e-4)


def test_a_users_own_method_gets_every_sample():
    network = Bright()
    run(Method(7), torch.zeros(1, 1, 1, 8, 8), network)
    assert len(network.shapes) == 7


def test_every_network_of_an_ensemble_looks_everywhere():
    ensemble = Ensemble([*(Bright(level=2) for _ in range(4)), Bright()])
    estimate = run(DeepEnsemble(5), torch.ones(1, 1, 1, 8, 8), ensemble)
    assert estimate.probabilities[1].mean() == pytest.approx(0.2, abs=1e-4)


@pytest.mark.parametrize(("width", "skips"), [(3, False), (10, True)])
def test_a_scan_with_next_to_no_foreground_gets_the_full_computation(width, skips):
    image, network = torch.zeros(1, 1, 1, 64, 96), Bright(dropout=0.2)
    image[..., 20, 20 : 20 + width] = 1
    full = run(MCDropout(8), image, network, None)
    fast = run(MCDropout(8), image, network, Skipping(0.02, context=6, least_share=0.001))
    assert torch.equal(fast.probabilities, full.probabilities) != skips
    assert (network.shapes[-1] != (1, 1, 64, 96)) == skips


def test_empty_windows_stop_and_the_others_are_sampled_whole():
    image, network, tiling = torch.zeros(1, 1, 24, 8, 8), Bright(dropout=0.3), Windows((8, 8, 8), overlap=0)
    image[..., 18:22, 2:6, 2:6] = 1
    full, fast = (run(MCDropout(10), image, network, skipping, tiling) for skipping in (None, Skipping(0.02)))
    assert network.shapes == [(1, 1, 8, 8, 8)] * (2 + 2 + 10)
    torch.testing.assert_close([fast.probabilities, fast.maps], [full.probabilities, full.maps])


def test_the_papers_presets_skip_nothing(model):
    root = ROOT / "bundles" / model.bundle
    activate(root)
    default, paper = (
        open_workflow(root, "predict", overlays, {"model_dir": model.folder}).parser.get_parsed_content("inferer")
        for overlays in ([], [root / "configs" / "paper.yaml"])
    )
    assert default.skipping and not paper.skipping
    assert (default.skipping.context is not None) == (model.bundle == OCT)
    if model.bundle == MRA:
        assert (paper.method.balanced, default.method.balanced) == (False, True)
        assert paper.tiling.stretch == default.tiling.stretch == 1
