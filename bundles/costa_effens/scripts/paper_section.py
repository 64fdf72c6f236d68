"""The vessel paper's tables and figures, made from a study's results."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from uqseg.evaluation.bootstrap import Bootstrap
from uqseg.evaluation.pooling import mean_curve
from uqseg.evaluation.sparsification import VARIANCE_THRESHOLDS
from uqseg.study.blocks import Block, Chart, Number, Panel, Section, Table, with_published
from uqseg.study.examples import gallery
from uqseg.study.result import Result
from uqseg.study.sections import sparsification_panel, title_of

from . import published as paper

Cases = Sequence[Mapping[str, Any]]


def paper_section(results: Sequence[Result], published: bool) -> Section:
    sampled = [result for result in results if result.samples > 1]
    ensembles = [result for result in results if _kind(result) == "efficient_ensemble"]
    in_paper = [result for result in results if _kind(result) in ("baseline", "efficient_ensemble")]
    unseen = sorted({case["group"] for case in results[0].cases if results[0].is_unseen(case["group"])})

    sizes = [_size_row(result) for result in ensembles]
    seen = [{"Model": _title(r), **_scores(cases)} for r in results if (cases := _seen_cases(r))]
    shifted = [
        {"Centre and model": f"{group}, {_title(result)}", **_scores(_cases_of(result, group))}
        for group in unseen
        for result in results
    ]
    if published:
        sizes = with_published(sizes, paper.TABLE_1, paper.TABLE_1_COLUMNS)
        seen = with_published(seen, paper.TABLE_2, [title_of(score) for score in paper.SCORES])
        shifted = with_published(shifted, paper.TABLE_3, [title_of(score) for score in paper.SCORES])

    blocks: list[Block] = [
        Table("Table 1: the efficient ensembles", "", sizes),
        Table("Table 2: centres that training saw", "", seen),
        Table("Table 3: centres that training did not see", "", shifted),
        Chart(
            "Figure 4A: clDice without the uncertain voxels",
            "Voxels with a variance above the threshold are left out of the score, after the skeletons were taken. A "
            "low threshold leaves little of the label, and a curve ends where it leaves nothing.",
            [_by_threshold(result, "left_out", "cldice", "clDice") for result in sampled],
            columns=3,
        ),
        Chart(
            "The label that Figure 4A keeps",
            "",
            [_by_threshold(result, "left_out", "reference_kept", "Share of the vessel voxels") for result in sampled],
            columns=3,
        ),
        Chart(
            "clDice at equal numbers of voxels left out",
            "Unlike a threshold, this compares measures and methods fairly.",
            [sparsification_panel(r, "cldice", "clDice", 0.3) for r in results if r.figures["error_detection"]],
            columns=3,
        ),
        Chart(
            "Correction by a variance threshold",
            "Voxels above the threshold become background, as with --variance_threshold. At 0.25 none does.",
            [_by_threshold(result, "corrected", "dice", "Dice") for result in sampled],
            columns=3,
        ),
        *_mean_variance(sampled),
    ]
    if _seen_cases(results[0]):
        blocks.append(gallery("Figures 2 and 3: errors and uncertainty", results, _seen_cases(results[0])))
    for group in unseen:
        blocks.append(gallery(f"Figure 5: {group}", in_paper or results, _cases_of(results[0], group), brief=True))
    return Section("The paper's experiments", blocks)


def _kind(result: Result) -> str:
    return "stage_one" if "stages" in result.entry.training else result.entry.method


def _title(result: Result) -> str:
    return f"{result.model.architecture['backbone']} {_kind(result)}"


def _seen_cases(result: Result) -> Cases:
    return [case for case in result.cases if not result.is_unseen(case["group"])]


def _cases_of(result: Result, group: str) -> Cases:
    return [case for case in result.cases if case["group"] == group]


def _size_row(result: Result) -> dict[str, Any]:
    architecture, provenance = result.model.architecture, result.model.provenance
    values = (architecture["submodels"], result.cost["layers"], result.cost["parameters"], provenance["epochs"])
    training = (provenance["settings"]["batch_size"], result.training_seconds() / 3600)
    return {"Backbone": architecture["backbone"], **dict(zip(paper.TABLE_1_COLUMNS, values + training, strict=True))}


def _scores(cases: Cases) -> dict[str, Any]:
    bootstrap, vessels = Bootstrap(cases), [case["metrics"]["classes"]["vessel"] for case in cases]
    return {"Cases": len(cases)} | {
        title_of(name): Number.of(bootstrap.mean(name, [scores[name] for scores in vessels]), name)
        for name in paper.SCORES
    }


def _by_threshold(result: Result, use: str, score: str, title: str) -> Panel:
    groups = result.cases_by_group().items()
    curves = {group: mean_curve(cases, "variance_thresholds", use, score) for group, cases in groups}
    series = {group: (VARIANCE_THRESHOLDS, curve) for group, curve in curves.items() if curve.ndim}
    return Panel(result.name, "Variance threshold", title, series, log="x")


def _variance(case: Mapping[str, Any]) -> float:
    return case["uncertainty"]["measures"]["variance_mean"]


def _variance_for_each_vessel_voxel(case: Mapping[str, Any]) -> float | None:
    whole, vessels = math.prod(case["shape"]) * math.prod(case["spacing_mm"] or [1]), case["amounts"]["vessel"]
    return _variance(case) * whole / vessels if vessels else None


def _mean_variance(results: Sequence[Result]) -> list[Block]:
    def by_centre(value: Callable[[Mapping[str, Any]], float | None]) -> dict[str, dict[str, Number]]:
        return {
            result.name: {
                group: Number.of(Bootstrap(cases).mean("mean", [value(case) for case in cases]), "mean")
                for group, cases in result.cases_by_group().items()
            }
            for result in results
        }

    def table(title: str, note: str, means: Mapping[str, Mapping[str, Number]]) -> Table:
        return Table(title, note, [{"Method": name, **row} for name, row in means.items()])

    means = by_centre(_variance)
    series = {name: (list(row), [number.value for number in row.values()]) for name, row in means.items()}
    panels = [Panel("", "", "Mean variance over the scan", series, "bars")] if results else []
    note = "The summed variance over the voxels of the mask. The mean over the scan falls when fewer vessels are found."
    return [
        Chart("Figure 4B: mean variance by centre", "", panels),
        table("Mean variance by centre", "", means),
        table("Variance for each vessel voxel", note, by_centre(_variance_for_each_vessel_voxel)),
    ]
