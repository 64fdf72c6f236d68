"""The top of the report: which method does best at what, and which others the data cannot tell from it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..evaluation.pooling import SIZE, aurc_draws, case_scores, ece_draws, risks
from ..evaluation.sparsification import RIVAL
from .blocks import Number, Section, Table, shown
from .result import Result

_FEWEST_PATIENTS = 6  # Fewer all fall on one side by chance more than 5% of the time.


def _dice(result: Result) -> np.ndarray:
    return result.bootstrap.means([case["metrics"]["dice"] for case in result.cases])


def _detection(result: Result, measure: str = "entropy") -> np.ndarray:
    tables = (case["metrics"]["error_detection"] for case in result.cases)
    return result.bootstrap.means([table[measure]["auroc"] if table else None for table in tables])


def _ranking(result: Result, score: str = "") -> np.ndarray:
    return aurc_draws(case_scores(result.cases)[score or result.score], risks(result.cases), result.bootstrap)


def _calibration(result: Result) -> np.ndarray:
    return ece_draws(result.cases, "band", result.bootstrap)


# What is asked, its figure in each bootstrap draw, +1 if higher is better, and the trivial rival.
_QUESTIONS: list[tuple[str, Callable[..., np.ndarray], int, str]] = [
    ("Best masks (Dice)", _dice, 1, ""),
    ("Best at marking wrong voxels (AUROC of the entropy)", _detection, 1, RIVAL),
    ("Best at ranking cases for review (AURC)", _ranking, -1, SIZE),
    ("Best calibrated near the structures (ECE)", _calibration, -1, ""),
]


def _clearly_above(first: np.ndarray, second: np.ndarray, result: Result) -> bool:
    interval = result.bootstrap.figure("gap", first - second)["gap_interval_95"]
    return bool(result.bootstrap.patients >= _FEWEST_PATIENTS and interval and interval[0] > 0)


def _answer(results: Sequence[Result], question: str, figure: Callable[..., np.ndarray], sign: int, rival: str) -> str:
    draws = {result: sign * values for result in results if np.isfinite((values := figure(result))[0])}
    if not draws:
        return ""
    best = max(draws, key=lambda result: draws[result][0])
    words = [f"{question}: {best.name}, at {shown(float(sign * draws[best][0]))}."]
    close = [other for other in draws if other is not best and not _clearly_above(draws[best], draws[other], best)]
    if close:
        words.append(f"These data cannot tell it from: {'; '.join(other.name for other in close)}.")
    elif len(draws) > 1:
        words.append("It is clearly ahead of every other method.")
    if rival:
        beats = _clearly_above(draws[best], sign * figure(best, rival), best)
        words.append(f"It {'clearly beats' if beats else 'does not clearly beat'} the {rival.replace('_', ' ')} alone.")
    return " ".join(words)


def findings(results: Sequence[Result]) -> Section:
    first, rows = results[0], []
    for result in results:
        figures = result.figures
        row: dict[str, Any] = {"Method": result.name, "Dice": Number.of(figures, "dice")}
        if result is not first:
            gap = result.bootstrap.figure("gap", _dice(result) - _dice(first))
            row[f"Minus {first.name}"] = Number.of(gap, "gap")
        row |= {
            "Error AUROC": Number.of(figures["error_detection"].get("entropy", {}), "auroc"),
            "AURC": Number.of(figures["case_ranking"][result.score], "aurc"),
            "ECE in the band": Number.of(figures["calibration"]["band"], "ece"),
        }
        if unseen := figures["out_of_distribution"]:
            row["Unseen-group AUROC"] = Number.of(unseen[result.score], "auroc")
        rows.append(row | {"Seconds": result.cost["seconds"]})
    note = (
        "Each method with the entropy map and the case score that prediction gives. Lower is better for AURC and ECE. "
        '"Clearly" means that the 95% interval of the paired difference excludes 0, with six patients or more. Every '
        "model was trained once, so the intervals leave out the luck of training. Each method is judged on the errors "
        "of its own mask, so read the error AUROC together with the Dice."
    )
    answers = [_answer(results, *question) for question in _QUESTIONS]
    return Section("Which method", [Table("Overview", note, rows)], [answer for answer in answers if answer])
