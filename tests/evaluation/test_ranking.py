from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from uqseg.evaluation.ranking import Ranking, plain

ITEMS = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 3)), min_size=2, max_size=30)


@given(ITEMS)
def test_detection_matches_scikit_learn_with_ties_and_weights(items):
    score, positive, weight = map(np.array, zip(*items, strict=True))
    assume((weight * positive).any() and (weight * ~positive).any())
    scores = Ranking(score).detection(weight * positive, weight * ~positive)
    assert scores["auroc"] == pytest.approx(roc_auc_score(positive, score, sample_weight=weight))
    assert scores["average_precision"] == pytest.approx(average_precision_score(positive, score, sample_weight=weight))


def test_detection_is_undefined_without_both_kinds():
    none = np.zeros(3, bool)
    assert [plain(value) for value in Ranking(np.arange(3)).detection(none, ~none).values()] == [None, None]
    assert plain(Ranking(np.arange(3)).detection(~none, none)["auroc"]) is None


def test_aurc_worked_out_on_paper():
    # From the most certain on, the risks are 0.1, 0.5 and 0.3, whose running means are 0.1, 0.3 and 0.3.
    aurc = Ranking(np.array([9, 1, 5])).aurc(np.array([0.3, 0.1, 0.5]), np.ones(3))
    assert aurc == pytest.approx(0.7 / 3)


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1), st.integers(0, 2)), min_size=1, max_size=3))
def test_aurc_is_the_mean_over_every_order_of_tied_and_repeated_cases(items):
    score, risk, count = map(np.array, zip(*items, strict=True))
    assume(count.any())
    repeated = np.repeat(np.arange(len(items)), count)
    orders = [list(order) for order in permutations(repeated) if (np.diff(score[list(order)]) >= 0).all()]
    expected = np.mean([(risk[order].cumsum() / np.arange(1, len(order) + 1)).mean() for order in orders])
    assert Ranking(score).aurc(risk, count) == pytest.approx(expected)


def test_removal_takes_tied_items_in_proportion():
    left = Ranking(np.array([1, 3, 1, 0])).left_after_removing(np.array([4, 1, 0, 2]), np.array([0, 0.25, 0.5, 0.75]))
    assert left.tolist() == [7, 6, 4, 2]
