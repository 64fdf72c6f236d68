"""The files that describe a whole run: the list of cases and, from evaluation, the metrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.case_list import is_results_table
from ..errors import UqsegError
from ..evaluation.pooling import pool, pool_groups
from ..files import check_writable, write_csv, write_json
from .pages import write_page

Summary = Mapping[str, Any]


def check_output_folder(folder: Path) -> None:
    check_writable(folder, "--output_dir")
    if (folder / "cases.csv").exists() and not is_results_table(folder / "cases.csv"):
        raise UqsegError(f"The results would replace your {folder / 'cases.csv'}. Choose another --output_dir.")


def write_run_files(
    folder: Path,
    done: Sequence[Summary],
    failed: Sequence[Summary],
    run: Mapping[str, Any],
    trained_groups: Sequence[str],
) -> dict[str, Any] | None:
    """Write the run's files, and return its metrics if the cases were scored."""
    done = sorted(done, key=lambda case: (-case["uncertainty"]["score"], case["case"]))
    failures = [{key: value for key, value in case.items() if key != "columns"} for case in failed]
    write_csv(folder / "cases.csv", _completed([*map(_case_row, done), *failures], [*done, *failed], run))

    metrics = None
    if done and "metrics" in done[0]:
        metrics = {
            **run,
            "splits": dict(Counter(case["split"] or "none" for case in done)),
            "failed": len(failed),
            **pool(done, trained_groups),
            "groups": pool_groups(done),
            "per_case": {case["case"]: case["metrics"] for case in sorted(done, key=lambda case: case["case"])},
        }
        write_json(folder / "metrics.json", metrics)
        write_csv(folder / "metrics.csv", _completed(list(map(metrics_row, done)), done, run))
    write_page(folder / "index.html", "index.html", cases=done, failed=failed, metrics=metrics, **run)
    return metrics


def _completed(rows: Sequence[Summary], cases: Sequence[Summary], run: Summary) -> list[dict[str, Any]]:
    """With the case list's other columns. One that has the name of one of ours starts with `list_`."""
    ours = {"trained_on", *(column for row in rows for column in row)}
    return [
        {**row, "trained_on": run["trained_on"], **{"list_" * (k in ours) + k: v for k, v in case["columns"].items()}}
        for row, case in zip(rows, cases, strict=True)
    ]


def _case_row(case: Summary) -> dict[str, Any]:
    return {
        "case": case["case"],
        "status": "ok",
        "uncertainty": case["uncertainty"]["score"],
        **{f"{name}_amount": amount for name, amount in case["amounts"].items()},
        **{key: case[key] for key in ("unit", "patient", "group", "image")},
        "error": "",
        **_decision_columns(case),
        **{f"{name}_uncertainty": score for name, score in case["uncertainty"]["classes"].items()},
        **({"regions": case["region_count"]} if "region_count" in case else {}),
        **_zone_columns(case),
    }


def _decision_columns(case: Summary) -> dict[str, Any]:
    if not case.get("calibrated"):
        return {"calibrated": False}
    intervals = case["intervals"]
    return {
        "calibrated": True,
        "review": case["review"]["flag"],
        "review_reason": case["review"]["reason"],
        "estimated_dice": case["estimated_dice"],
        "out_of_distribution": case["out_of_distribution"]["flag"],
        "interval_level": next(iter(intervals.values()))["level"],
        **{f"{name}_{key}": intervals[name][key] for name in intervals for key in ("low", "high", "guaranteed")},
        "interval_note": " ".join(dict.fromkeys(filter(None, (interval["note"] for interval in intervals.values())))),
    }


def _zone_columns(case: Summary) -> dict[str, Any]:
    if "zones" not in case:
        return {}
    return {"zones_around": case["zones"]["around"]} | {
        f"{name}_central_{circle['diameter_mm']:g}mm": amount
        for circle in case["zones"]["circles"]
        for name, amount in circle["amounts"].items()
    }


def metrics_row(case: Summary) -> dict[str, Any]:
    metrics = case["metrics"]
    return {
        **{key: case[key] for key in ("case", "patient", "group", "split")},
        "dice": metrics["dice"],
        "uncertainty": case["uncertainty"]["score"],
        **flattened(metrics["classes"]),
        "unit": case["unit"],
        **flattened({key: value for key, value in metrics.items() if key not in ("dice", "classes")}),
        **flattened({"uncertainty": case["uncertainty"]["measures"]}),
    }


def flattened(nested: Mapping[str, Any], separator: str = "_") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        inner = flattened(value, separator) if isinstance(value, Mapping) else {"": value}
        flat |= {separator.join(filter(None, (key, name))): leaf for name, leaf in inner.items()}
    return flat
