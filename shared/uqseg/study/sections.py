"""The parts of the report that both bundles have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..evaluation.calibration import mean_gap
from ..evaluation.pooling import SIZE, case_scores, mean_curve, reliability, risks
from ..evaluation.ranking import Ranking, ratio
from ..evaluation.sparsification import ORACLE, RANDOM, REMOVED, RIVAL
from .blocks import Chart, Number, Panel, Section, Table
from .result import Result

Results = Sequence[Result]

_TITLES = {
    "cldice": "clDice",
    "hd95": "HD95",
    "detection_auc": "Detection AUC",
    "idais": "iDais",
    "iiou": "iIoU",
    "pairwise_dice": "Pairwise Dice",
    "expected_dice": "Expected Dice",
    "ece": "ECE",
    "nll": "NLL",
}
_MAP_SUMMARIES = ("entropy_mean", "entropy_max", "entropy_top_percent", "variance_mean")
_CASE_MEASURES = ("pairwise_dice", "idais", "iiou", "expected_dice", *_MAP_SUMMARIES, SIZE, RANDOM, ORACLE)


def title_of(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def by_measure(results: Results, part: str, figure: str, measures: Sequence[str] = ()) -> list[dict[str, Any]]:
    """A row for each method, with one figure for each of the `measures` that it has, or for all."""
    return [
        {"Method": result.name}
        | {title_of(name): Number.of(table[name], figure) for name in measures or table if name in table}
        for result in results
        if (table := result.figures[part])
    ]


def masks(results: Results) -> Section:
    def class_row(result: Result, name: str, figures: Mapping[str, Any]) -> dict[str, Any]:
        row = {"Method": result.name, "Class": name, "Cases": figures["cases"], "Missed": figures["cases_missed"]}
        row |= {title_of(key): Number.of(figures, key) for key in ("dice", "sensitivity", "precision")}
        for key in ("cldice", "detection_auc"):
            if figures.get(key) is not None:
                row[title_of(key)] = Number.of(figures, key)
        for key, unit in (
            ("hd95", "distance_unit"),
            ("surface_distance", "distance_unit"),
            ("volume_difference", "unit"),
        ):
            row[f"{title_of(key)} ({figures[unit] or 'mixed units'})"] = Number.of(figures, key)
        return row

    classes = [class_row(result, *item) for result in results for item in result.figures["classes"].items()]
    groups = [
        {"Method": result.name}
        | {
            f"{result.group_title(group)}, n={result.groups[group]['cases']}": Number.of(result.groups[group], "dice")
            for group in sorted(result.groups, key=result.is_unseen)
        }
        for result in results
        if result.groups
    ]
    note = "Means over the cases whose label holds the class. Distances leave out those in which it was missed."
    return Section("Masks", [Table("By class", note, classes), Table("Dice by vendor or centre", "", groups)])


def sparsification_panel(result: Result, score: str, title: str, up_to: float = 1.0) -> Panel:
    shown, measures = up_to >= REMOVED, result.figures["error_detection"]
    curves = {name: mean_curve(result.cases, "sparsification", name, score) for name in measures}
    series = {name: (REMOVED[shown], curve[shown]) for name, curve in curves.items()}
    return Panel(result.name, "Share of the band left out", title, series)


def voxels(results: Results) -> Section:
    note = (
        "Each case's figure within the band around its mask and label, then the mean. The rival takes the voxels "
        "nearest to the predicted boundary as the least certain."
    )
    scored = [result for result in results if RIVAL in result.figures["error_detection"]]
    return Section(
        "Marking the wrong voxels",
        [
            Table("Error-detection AUROC", note, by_measure(results, "error_detection", "auroc")),
            Table("Error-detection average precision", "", by_measure(results, "error_detection", "average_precision")),
            Table(
                "Sparsification error (AUSE)",
                "The area between a curve below and the oracle's, over the band's error rate. Lower is better.",
                by_measure(results, "error_detection", "ause"),
            ),
            Chart(
                "Sparsification",
                "Every measure leaves out the same number of voxels, the least certain first.",
                [sparsification_panel(result, "error_rate", "Error rate of the rest") for result in scored],
                columns=3,
            ),
        ],
    )


def reliability_panels(results: Results, region: str) -> list[Panel]:
    sums = {result.name: reliability(result.cases, region).sum(0) for result in results}
    panels = []
    for index, name in enumerate(results[0].model.classes.names):
        series = {}
        for method, (count, claimed, observed) in ((method, table[index]) for method, table in sums.items()):
            series[method] = ratio(claimed, count)[count > 0], ratio(observed, count)[count > 0]
        panels.append(Panel(name, "Predicted probability", "Observed frequency", series, diagonal=True))
    return panels


def mean_gaps(result: Result) -> dict[str, Number]:
    """Each class's unweighted calibration error over whole scans."""
    draws = mean_gap(np.tensordot(result.bootstrap.counts, reliability(result.cases, "whole"), 1))
    names = result.model.classes.names
    return {
        name: Number.of(result.bootstrap.figure("gap", gaps), "gap") for name, gaps in zip(names, draws.T, strict=True)
    }


def calibration(results: Results) -> Section:
    rows = [
        {"Method": result.name}
        | {
            f"{title_of(name)}, {region}": Number.of(result.figures["calibration"][region], name)
            for region in ("band", "whole")
            for name in ("ece", "brier", "nll")
        }
        for result in results
    ]
    note = "Lower is better. Over whole scans the background makes every method look good; the band does not."
    chart = Chart("Reliability in the band", "", reliability_panels(results, "band"), columns=3)
    return Section("Calibration", [Table("Calibration scores", note, rows), chart])


def _risk_coverage(result: Result) -> Panel:
    risk = risks(result.cases)
    used = np.isfinite(risk)
    scores = case_scores(result.cases) | {ORACLE: risk}
    coverage = np.arange(1, used.sum() + 1) / used.sum()
    series = {}
    for name in (result.score, SIZE, RANDOM, ORACLE):
        left = Ranking(scores[name][used]).left_after_removing(risk[used], 1 - coverage)
        series["case score" if name == result.score else name] = coverage, left / (coverage * used.sum())
    return Panel(result.name, "Share of the cases kept", "Their mean 1 - Dice", series)


def cases(results: Results) -> Section:
    ranking = (
        "The mean of 1 - Dice over the most certain cases, averaged over how many are kept. Lower is better. The "
        "rival takes the cases with the smallest masks as the least certain."
    )
    unseen = "How well each score tells the vendors or centres that training did not see from those that it saw."
    unseen += " A score far below 0.5 would do well if it were reversed."
    panels = [_risk_coverage(result) for result in results if result.figures["dice"] is not None]
    return Section(
        "Ranking the cases",
        [
            Table("Risk-coverage (AURC)", ranking, by_measure(results, "case_ranking", "aurc", _CASE_MEASURES)),
            Chart("Risk-coverage curves", "", panels, columns=3),
            Table(
                "Out-of-distribution AUROC", unseen, by_measure(results, "out_of_distribution", "auroc", _CASE_MEASURES)
            ),
        ],
    )


def costs(results: Results) -> Section:
    rows = [
        {
            "Method": result.name,
            "Passes": result.samples,
            "Networks": result.entry.members,
            "Parameters": result.cost["parameters"] * result.entry.members,
            "Training (minutes)": result.training_seconds() / 60,
            "Prediction (seconds)": result.cost["seconds"],
            "Memory (MB)": result.cost["megabytes"],
        }
        for result in results
    ]
    cost = results[0].cost
    note = (
        f"Each method alone on the case {cost['case']}, on {cost['hardware']}, from the network's input to the mean "
        "and the entropy. Memory is the peak size of the tensors, without the weights. A head that was added to a "
        "trained network counts only its own training."
    )
    return Section("Time and memory", [Table("Cost of each method", note, rows)])
