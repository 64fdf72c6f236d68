"""The OCT paper's tables and figures, made from a study's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqseg.evaluation.pooling import error_bins, mean_curve
from uqseg.evaluation.ranking import ratio
from uqseg.evaluation.transform import ERROR_BIN_WIDTH
from uqseg.sampling.accumulator import LEARNED_MAPS
from uqseg.study.blocks import Block, Chart, Number, Panel, Section, Table, with_published
from uqseg.study.examples import gallery
from uqseg.study.result import Result
from uqseg.study.sections import by_measure, mean_gaps, reliability_panels, title_of

from . import published as paper
from .paper_dice import bscan_dice, volume_dice

_AGREEMENT = ("idais", "iiou")
_THRESHOLDS = np.arange(1, 21) / 20


def paper_section(results: Sequence[Result], published: bool) -> Section:
    methods = [result for result in results if not result.entry.ablation]
    sampled = [result for result in methods if result.samples > 1]
    one_pass = [result for result in methods if result.samples == 1]
    # The smaller dropout ensembles belong to Figure 6 alone.
    main = [result for result in sampled if result.name == result.entry.method]

    losses = [{"Loss": r.entry.training["loss"], **_volume_dice(r)} for r in results if r.entry.ablation]
    dice = [{"Method": r.name, **_volume_dice(r), "Mean by B-scan": _mean_bscan_dice(r)} for r in methods]
    correlations = by_measure(methods, "error_rate_correlation", "pearson", [*paper.TABLE_3_MEASURES, *LEARNED_MAPS])
    if published:
        losses = with_published(losses, paper.TABLE_1, paper.DICE_COLUMNS)
        dice = with_published(dice, paper.TABLE_2, paper.DICE_COLUMNS)
        correlations = with_published(correlations, paper.TABLE_3, [title_of(m) for m in paper.TABLE_3_MEASURES])

    rule = "By the paper's rule: volumes and B-scans without fluid are skipped, and two empty masks score 1."
    bins = f"Each point is a bin of width {ERROR_BIN_WIDTH}, over all pixels of all scans."
    blocks: list[Block] = [
        Table("Table 1: losses", rule, losses),
        Table("Table 2: Dice", f"{rule} The B-scan mean skips nothing, and weights classes by their rarity.", dice),
        Table(
            "Table 3: correlation with the error rate", "Pearson's, over the bins of Figures 9 and 10.", correlations
        ),
        Chart("Figure 6: change as samples are added", "", _changes(sampled), columns=2),
        Chart(
            "Figure 7: agreement against Dice loss",
            "Each point is a B-scan. iIoU grows with the number of samples, so compare it only at equal numbers.",
            [_scatter(result, measure) for measure in _AGREEMENT for result in main],
            columns=max(len(main), 2),
        ),
        Chart("Figure 8: confidence-accuracy curves", "", [_confidence(main, m) for m in _AGREEMENT if main]),
        Chart(
            "Figure 9: uncertainty against the error rate, sampled methods",
            bins,
            [_error_rates(result, measure) for result in main for measure in paper.TABLE_3_MEASURES],
        ),
        Chart(
            "Figure 10: uncertainty against the error rate, one pass",
            bins,
            [
                _error_rates(result, measure)
                for result in one_pass
                for measure in result.figures["error_rate_correlation"]
            ],
        ),
        Chart("Figure 11: calibration curves", "Over whole scans.", reliability_panels(methods, "whole"), columns=3),
        Table(
            "Figure 11: calibration errors",
            "The gap between probability and frequency, averaged over the bins without weights.",
            [{"Method": result.name, **mean_gaps(result)} for result in methods],
        ),
        gallery("Figure 12: every method on one B-scan", methods, methods[0].cases),
    ]
    return Section("The paper's experiments", blocks)


def _volume_dice(result: Result) -> dict[str, Number]:
    dice = np.array([volume_dice(case) for case in result.cases])
    columns = {**dict(zip(result.model.classes.names, dice.T, strict=True)), "Mean by volume": dice.mean(1)}
    return {name: Number.of(result.bootstrap.mean("dice", values), "dice") for name, values in columns.items()}


def _bscan_dice(result: Result) -> list[np.ndarray]:
    return [bscan_dice(case, result.model.provenance["class_voxels"]) for case in result.cases]


def _mean_bscan_dice(result: Result) -> Number:
    sums, counts = np.array([(dice.sum(), dice.size) for dice in _bscan_dice(result)]).T
    draws = ratio(result.bootstrap.counts @ sums, result.bootstrap.counts @ counts)
    return Number.of(result.bootstrap.figure("dice", draws), "dice")


def _changes(results: Sequence[Result]) -> list[Panel]:
    def series(measure: str) -> dict[str, Any]:
        return {r.name: (np.arange(2, r.samples + 1), mean_curve(r.cases, "changes", measure)) for r in results}

    return [
        Panel(title_of(measure), "Samples", "Mean absolute change of the map", series(measure), log="y")
        for measure in paper.TABLE_3_MEASURES
        if results
    ]


def _agreement_and_loss(result: Result, measure: str) -> tuple[np.ndarray, np.ndarray]:
    agreement = np.concatenate([case["curves"]["slices"][measure] for case in result.cases])
    return agreement, 1 - np.concatenate(_bscan_dice(result))


def _scatter(result: Result, measure: str) -> Panel:
    series = {"B-scans": _agreement_and_loss(result, measure)}
    return Panel(result.name, title_of(measure), "Dice loss", series, "points")


def _confidence(results: Sequence[Result], measure: str) -> Panel:
    series = {}
    for result in results:
        agreement, loss = _agreement_and_loss(result, measure)
        kept = agreement <= _THRESHOLDS[:, None]
        series[result.name] = _THRESHOLDS, ratio(kept @ loss, kept.sum(1))
    return Panel("", f"Threshold on {title_of(measure)}", "Mean Dice loss of the B-scans up to it", series)


def _error_rates(result: Result, measure: str) -> Panel:
    voxels, errors = error_bins(result.cases, measure).sum(1)
    used = np.flatnonzero(voxels)
    series = {"bins": ((used + 0.5) * ERROR_BIN_WIDTH, errors[used] / voxels[used])}
    return Panel(result.name, title_of(measure), "Error rate", series, "points")
