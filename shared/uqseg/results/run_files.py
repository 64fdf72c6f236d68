"""The files that describe a whole run: the list of cases and, from evaluation, the metrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.case_list import is_results_table
from ..errors import UqsegError
from ..files import check_writable, write_csv, write_json
from .pages import write_page
from .scores import pool_scores

Summary = Mapping[str, Any]


def check_output_folder(folder: Path) -> None:
    check_writable(folder, "--output_dir")
    if (folder / "cases.csv").exists() and not is_results_table(folder / "cases.csv"):
        raise UqsegError(f"The results would replace your {folder / 'cases.csv'}. Choose another --output_dir.")


def write_run_files(
    folder: Path, done: Sequence[Summary], failed: Sequence[Summary], run: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Write the run's files, and return its metrics if the cases were scored."""
    done = sorted(done, key=lambda case: (-case["uncertainty"]["score"], case["case"]))
    rows = [_case_row(case) for case in done] + list(failed)
    write_csv(folder / "cases.csv", [{**row, "trained_on": run["trained_on"]} for row in rows])

    metrics = None
    if done and "metrics" in done[0]:
        groups = sorted({case["group"] for case in done} - {""})
        metrics = {
            **run,
            "splits": dict(Counter(case["split"] or "none" for case in done)),
            "failed": len(failed),
            **pool_scores(done),
            "groups": {group: pool_scores([case for case in done if case["group"] == group]) for group in groups},
            "per_case": {case["case"]: case["metrics"] for case in sorted(done, key=lambda case: case["case"])},
        }
        write_json(folder / "metrics.json", metrics)
        write_csv(folder / "metrics.csv", [_metrics_row(case) for case in done])
    write_page(folder / "index.html", "index.html", cases=done, failed=failed, metrics=metrics, **run)
    return metrics


def _case_row(case: Summary) -> dict[str, Any]:
    return {
        "case": case["case"],
        "status": "ok",
        "uncertainty": case["uncertainty"]["score"],
        **{f"{name}_amount": amount for name, amount in case["amounts"].items()},
        **{key: case[key] for key in ("unit", "patient", "group", "image")},
        "error": "",
    }


def _metrics_row(case: Summary) -> dict[str, Any]:
    classes = case["metrics"]["classes"]
    return {
        **{key: case[key] for key in ("case", "patient", "group", "split")},
        "dice": case["metrics"]["dice"],
        "uncertainty": case["uncertainty"]["score"],
        **{f"{name}_{score}": value for name, scores in classes.items() for score, value in scores.items()},
        **{key: case[key] for key in ("unit", "trained_on")},
    }
