import numpy as np
import pytest

from benchmarks.intervals import over_splits
from uqseg.calibration.conformal import patient_scores, patients_needed, quantile
from uqseg.calibration.doubt import Doubt
from uqseg.calibration.held_out import HeldOut
from uqseg.calibration.intervals import Intervals, fit_floors


def case(patient, found, true, spread=1.0, whole=True):
    return HeldOut(str(patient), Doubt([spread] * len(found), 0.8, 1, 0), found, true, 0.8, whole=whole)


TUNING = [case("val", [5], [5], spread=4)]  # So the floor is 1.


@pytest.mark.parametrize(("level", "needed"), [(0.5, 1), (0.8, 4), (0.9, 9), (0.95, 19), (0.99, 99), (0.85, 6)])
def test_the_patients_needed_are_just_enough(level, needed):
    assert patients_needed(level) == needed
    assert quantile(range(needed), level) == needed - 1 and quantile(range(needed - 1), level) is None


def test_a_patient_has_one_score_however_many_scans():
    assert patient_scores([("a", 1), ("b", 2), ("a", 3)]) == [2, 3]
    intervals = Intervals.fit(TUNING, [case(index % 8, [5], [6]) for index in range(80)], [])
    assert intervals.patients == 8 and intervals.around(TUNING[0].doubt, 0, 0.9) is None


def test_the_margin_is_the_quantile_times_the_cases_own_spread_and_floor():
    intervals = Intervals.fit(TUNING, [case(index, [20], [20 + index]) for index in range(1, 20)], [])
    margins = [intervals.around(case("new", [1], [1], spread).doubt, 0, 0.9).margin for spread in (1, 7)]
    assert margins == [18, 72]  # The 18th of 19 scores is 18 / 2.


def test_patients_without_the_class_do_not_narrow_its_interval():
    holders, others = [case(index, [5], [9]) for index in range(9)], [case(index, [0], [0]) for index in range(9, 200)]
    interval = Intervals.fit(TUNING, holders + others, []).around(holders[0].doubt, 0, 0.9)
    assert (interval.margin, interval.patients, interval.by_class) == (4, 9, True)


def test_a_rare_class_falls_back_on_each_patients_worst_class():
    cases = [case(index, [5, 0], [7, 0]) for index in range(8)] + [case(8, [0, 1], [0, 2])]
    interval = Intervals.fit([case("val", [5, 5], [5, 5], 4)], cases, []).around(cases[0].doubt, 1, 0.9)
    assert (interval.margin, interval.by_class) == (2, False)


def test_folds_serve_only_where_the_calibration_patients_are_too_few_and_partial_labels_never():
    own = [case(index, [5], [6]) for index in range(4)] + [case("part", [5], [500], whole=False)]
    intervals = Intervals.fit(TUNING, own, [case(f"fold{index}", [5], [8]) for index in range(5)])
    low, high = (intervals.around(own[0].doubt, 0, level) for level in (0.8, 0.9))
    assert (low.margin, low.approximate, high.margin, high.approximate) == (1, False, 3, True)


def test_coverage_holds_with_heavy_tails():
    generator = np.random.default_rng(0)
    spreads = generator.lognormal(size=200)
    cases = [case(i, [1000], [1000 + s * generator.standard_t(2)], s) for i, s in enumerate(spreads)]
    _, covered, _ = over_splits(cases, fit_floors(cases), 0, patients=19, splits=200, level=0.9)
    assert covered.mean() == pytest.approx(0.9, abs=0.015)
