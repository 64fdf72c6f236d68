import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from uqseg.sampling.accumulator import MEASURES, Accumulator


def accumulated(samples):
    accumulator = Accumulator(MEASURES)
    for sample in samples:
        accumulator.add(sample)
    return accumulator


@given(count=st.integers(1, 31), classes=st.integers(2, 5), sharpness=st.floats(0.1, 60), seed=st.integers(0, 99))
def test_measures_match_their_formulas_on_the_stack(count, classes, sharpness, seed):
    logits = torch.randn(count, classes, 5, 4, generator=torch.Generator().manual_seed(seed))
    samples = (logits * sharpness).softmax(1)
    stack = samples.double().numpy()
    mean = stack.mean(0)
    total, own = entropy(mean, base=2), entropy(stack, base=2, axis=1).mean(0)
    expected = {
        "entropy": total,
        "variance": stack.var(0).mean(0),
        "mean_entropy": own,
        "mutual_information": total - own,
        "residual_probability": 1 - mean.max(0),
    }

    accumulator = accumulated(samples)

    np.testing.assert_allclose(accumulator.mean, mean, atol=1e-6)
    assert expected.keys() == MEASURES.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(MEASURES[name](accumulator), values, atol=3e-6, err_msg=name)


def test_two_certain_samples_that_disagree():
    accumulator = accumulated(torch.eye(2)[:, :, None])
    found = {name: measure(accumulator).item() for name, measure in MEASURES.items()}
    assert found == pytest.approx(
        {"entropy": 1, "variance": 0.25, "mean_entropy": 0, "mutual_information": 1, "residual_probability": 0.5}
    )


def test_a_tiny_variance_near_one_survives_float32():
    vessel = torch.tensor([0.9999, 0.9997] * 10)
    accumulator = accumulated(torch.stack([1 - vessel, vessel], 1)[:, :, None])
    assert accumulator.variance().item() == pytest.approx(1e-8, rel=0.01)


def test_half_precision_samples_are_summed_in_float32_and_left_alone():
    samples = torch.tensor([[[0.25], [0.75]], [[0.5], [0.5]]])
    assert accumulated(samples.half()).mean.dtype == torch.float32
    before = samples.clone()
    accumulated(samples)
    assert torch.equal(samples, before)
