"""How a calibrated run's intervals, estimates and flags fare against the labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from .bootstrap import Bootstrap

Cases = Sequence[Mapping[str, Any]]


def decision_figures(cases: Cases, bootstrap: Bootstrap) -> dict[str, Any]:
    dice, flags = [case["metrics"]["dice"] for case in cases], [case["review"]["flag"] for case in cases]
    errors = [None if true is None else abs(c["estimated_dice"] - true) for c, true in zip(cases, dice, strict=True)]
    pairs = list(zip(dice, flags, strict=True))
    return {
        "intervals": {name: _interval_figures(cases, name, bootstrap) for name in cases[0]["intervals"]},
        **bootstrap.mean("estimated_dice_error", errors),
        **bootstrap.mean("flagged_share", flags),
        **bootstrap.mean("dice_flagged", [true if flag else None for true, flag in pairs]),
        **bootstrap.mean("dice_accepted", [None if flag else true for true, flag in pairs]),
        **bootstrap.mean("out_of_distribution_share", [case["out_of_distribution"]["flag"] for case in cases]),
    }


def _interval_figures(cases: Cases, name: str, bootstrap: Bootstrap) -> dict[str, Any]:
    """Over the wholly labelled cases that hold the class."""
    covered: list[float | None] = []
    widths: list[float | None] = []
    for case in cases:
        true, interval = case["metrics"]["classes"][name]["reference_amount"], case["intervals"][name]
        counts = true and interval["low"] is not None and "labelled_share" not in case
        covered.append(interval["low"] <= true <= interval["high"] if counts else None)
        widths.append(interval["high"] - interval["low"] if counts else None)
    one_unit = len({case["unit"] for case in cases}) == 1
    return {
        "level": cases[0]["intervals"][name]["level"],
        "cases": sum(value is not None for value in covered),
        **bootstrap.mean("coverage", covered),
        **bootstrap.mean("width", widths if one_unit else [None] * len(cases)),
    }
