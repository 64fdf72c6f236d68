"""The intervals' coverage and width over random splits of patients, beside intervals proportional to the amount.

    python -m benchmarks.intervals BUNDLE DATA --model_dir MODEL [--patients 30] [--splits 1000] [--KEY VALUE]

MODEL is calibrated, and gives the scaling and the floors. In each split, `patients` of DATA's test patients set the
quantile, and the others are scored.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import fire
import numpy as np

from uqseg.calibration.held_out import HeldOut
from uqseg.calibration.intervals import Intervals, Scores, fit_floors

from .held_out import Evaluation

_FALSE_ALARM_MM3 = 0.01


def main(bundle: str, data: str, patients: int = 30, splits: int = 1000, level: float = 0.9, **options: Any) -> None:
    evaluation, cases, false_amounts = Evaluation(bundle, data, **options), [], []
    for output in map(evaluation.measured, evaluation.scans()):
        cases.append(HeldOut.of(output, output["case"].person))
        if not any(cases[-1].true) and output["unit"] == "mm3":
            false_amounts.append(sum(output["amounts"].values()))
    report(
        cases,
        evaluation.calibration.fit.intervals.floors,
        evaluation.part("model").classes.names,
        patients,
        splits,
        level,
    )
    if false_amounts:
        alarms = sum(amount > _FALSE_ALARM_MM3 for amount in false_amounts)
        print(f"{alarms} of {len(false_amounts)} empty volumes got more than {_FALSE_ALARM_MM3} mm3.")


def report(
    cases: Sequence[HeldOut], floors: list[float], names: Sequence[str], patients: int, splits: int, level: float
) -> None:
    proportional = [replace(case, doubt=replace(case.doubt, spreads=case.found)) for case in cases]
    # The rival gets a floor too, or a missed structure would make its intervals endless.
    rivals = {"ours": (cases, floors), "proportional": (proportional, fit_floors(proportional))}
    print(f"{len(cases)} cases of {len({case.patient for case in cases})} patients; {splits} splits")
    for index, name in enumerate(names):
        for rival, (own, own_floors) in rivals.items():
            true, covered, width = over_splits(own, own_floors, index, patients, splits, level)
            thirds = np.digitize(true, np.quantile(true, [1 / 3, 2 / 3]), right=True)
            by_size = ", ".join(f"{covered[thirds == third].mean():.3f}" for third in range(3))
            print(
                f"{name:8} {rival:13} coverage {covered.mean():.3f} (small to large: {by_size}), "
                f"mean width {width.mean() / true.mean():.3f} of the mean amount"
            )


def over_splits(
    cases: Sequence[HeldOut], floors: list[float], index: int, patients: int, splits: int, level: float
) -> np.ndarray:
    """For each scored case that holds the class, in each split: its amount, whether it is covered, and the width."""
    generator, people, rows = np.random.default_rng(0), sorted({case.patient for case in cases}), []
    for _ in range(splits):
        chosen = set(generator.permutation(people)[:patients])
        scores = Scores.of([case for case in cases if case.patient in chosen], floors, approximate=False)
        intervals = Intervals(floors, [scores], [])
        for case in cases:
            if (
                case.patient not in chosen
                and case.true[index]
                and (found := intervals.around(case.doubt, index, level))
            ):
                low, high = max(case.found[index] - found.margin, 0), case.found[index] + found.margin
                rows.append((case.true[index], low <= case.true[index] <= high, high - low))
    return np.array(rows).T


if __name__ == "__main__":
    fire.Fire(main)
