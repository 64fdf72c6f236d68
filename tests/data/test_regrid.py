import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from uqseg.data.regrid import Regrid, most_probable

SIDES = st.tuples(*[st.integers(16, 40)] * 3)


@given(axes=st.permutations(range(3)), mirrored=st.sets(st.integers(0, 2)), shape=SIDES, network_shape=SIDES)
def test_a_ramp_comes_back_where_it_was(axes, mirrored, shape, network_shape):
    regrid = Regrid(tuple(axes), tuple(mirrored), shape, network_shape)
    for ramp in np.indices(shape):
        there = regrid.image_to_network(ramp)
        assert there.shape == network_shape
        inner = (slice(4, -4),) * 3
        np.testing.assert_allclose(regrid.map_to_scan(there)[inner], ramp[inner], atol=0.15)


def test_a_label_shrinks_without_shifting_and_keeps_its_values():
    label = np.zeros((12, 12, 12), np.uint8)
    label[3:9, 3:9, 3:9] = 7
    expected = np.zeros((4, 4, 4), np.uint8)
    expected[1:3, 1:3, 1:3] = 7
    np.testing.assert_array_equal(Regrid((0, 1, 2), (), label.shape, (4, 4, 4)).label_to_network(label), expected)


def test_most_probable_is_argmax_with_ties_to_background():
    values = torch.randint(3, (5, 200), generator=torch.Generator().manual_seed(0)).float()
    assert torch.equal(most_probable(values).long(), values.argmax(0))
