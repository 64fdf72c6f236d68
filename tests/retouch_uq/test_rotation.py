import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from bundles.retouch_uq.scripts import Rotation, rotations
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.passes import TTA
from uqseg.sampling.tiling import Slices


@pytest.mark.parametrize("shape", [(96, 160), (130, 70)])
@torch.no_grad()
def test_without_noise_a_pointwise_network_keeps_its_prediction_corners_included(shape):
    y, x = torch.meshgrid(*(torch.linspace(0, 1, side) for side in shape), indexing="ij")
    image = (1 + x + 0.5 * torch.sin(3 * y + 2 * x))[None, None, None]
    torch.manual_seed(0)
    network = nn.Conv2d(1, 3, 1)
    network.size_multiple = 16

    (estimate,) = SamplingInferer(TTA(rotations(30, 20, 0)), Slices(), measures="variance")(image, network)

    plain = network(image[0]).softmax(1)[0]
    error = (estimate.probabilities[:, 0] - plain).abs()
    assert error[:, 2:-2, 2:-2].max() < 5e-5
    # At the very edge interpolation has only one side, which costs less than half a pixel.
    assert error.max() < (plain[:, 1:, 1:] - plain[:, :-1, :-1]).abs().max() / 2
    assert estimate.maps["variance"].max() < 1e-6


@given(degrees=st.floats(-45, 45), mirrored=st.booleans(), corner=st.sampled_from([(0, 0), (0, -1), (-1, 0), (-1, -1)]))
def test_no_corner_leaves_the_canvas(degrees, mirrored, corner):
    image, rotation = torch.zeros(1, 1, 32, 48), Rotation(degrees, mirrored)
    image[(0, 0, *corner)] = 1
    canvas = rotation.apply(image, 8)
    assert [side % 8 for side in canvas.shape[2:]] == [0, 0]
    restored = rotation.invert(canvas, (32, 48))
    assert canvas.sum() < 20 and restored.argmax() == image.argmax() and restored.max() > 0.25


def test_the_angle_is_true_in_pixels_and_mirroring_is_lateral():
    image = torch.rand(2, 1, 8, 12)
    torch.testing.assert_close(Rotation(90).apply(image), image.rot90(-1, (2, 3)))
    torch.testing.assert_close(Rotation(0, mirrored=True).apply(image), image.flip(3))


def test_noise_is_uniform_within_its_limit():
    torch.manual_seed(0)
    noise = Rotation(10, noise=0.1).apply(torch.zeros(1, 1, 64, 64))
    assert noise.abs().max() <= 0.1
    assert noise.std() == pytest.approx(0.1 / 3**0.5, rel=0.05)


@pytest.mark.parametrize("samples", [2, 7, 30])
def test_angles_are_even_and_every_prefix_is_balanced(samples):
    changes = rotations(samples, 20, 0.1)
    angles = np.array([change.degrees for change in changes])
    np.testing.assert_allclose(np.sort(angles), np.linspace(-20, 20, samples), atol=1e-9)
    assert np.abs(angles.cumsum()).max() <= 20
    assert [change.mirrored for change in changes] == [index % 3 == 2 for index in range(samples)]
    if samples == 30:
        assert all(7 < np.abs(angles[:count]).mean() < 14 for count in range(4, 31))
