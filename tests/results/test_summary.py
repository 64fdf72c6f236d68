import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqseg.results.summary import map_summaries


@given(size=st.integers(1, 3000), held=st.sampled_from([0, 0.003, 0.02, 1]), seed=st.integers(0, 99))
def test_the_top_hundredth_is_that_of_a_full_sort_however_many_values_tie(size, held, seed):
    generator = np.random.default_rng(seed)
    values = (generator.random(size).round(2) * (generator.random(size) < held)).astype(np.float32)
    top = np.sort(values)[-int(np.ceil(size / 100)) :]
    assert map_summaries(values) == pytest.approx({"mean": values.mean(), "max": top[-1], "top_percent": top.mean()})
