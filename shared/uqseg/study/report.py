"""The study's page, and its numbers as CSV."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..files import write_csv
from ..results.pages import write_page
from ..results.run_files import flattened, metrics_row
from . import sections
from .blocks import Chart, Gallery, Section, shown, slug
from .charts import draw_chart
from .findings import findings
from .result import Result

REPORT = "report.html"


def write_report(
    folder: Path, results: Sequence[Result], paper: Section, *, failed: Mapping[str, str], settings: Mapping[str, Any]
) -> Section:
    """Write everything, and return the findings."""
    main = [result for result in results if not result.entry.ablation]
    makers = (findings, sections.masks, sections.voxels, sections.calibration, sections.cases, sections.costs)
    parts = [*(make(main) for make in makers), paper]
    simulated = any(result.model.simulated for result in results)
    origin = {"trained_on": "simulated" if simulated else "real"}

    tables = {slug(block.title): block for part in parts for block in part.filled if not isinstance(block, Gallery)}
    for stale in (folder / "tables").glob("*.csv"):
        if stale.stem not in tables and stale.read_bytes().partition(b"\r")[0].endswith(b",trained_on"):
            stale.unlink()
    for name, block in tables.items():
        write_csv(folder / "tables" / f"{name}.csv", [row | origin for row in block.csv_rows()])
    write_csv(folder / "figures.csv", [row | origin for result in results for row in _all_figures(result)])
    rows = [{"method": result.name} | metrics_row(case) for result in results for case in result.cases]
    write_csv(folder / "per_case.csv", [row | origin for row in rows])

    cases = results[0].cases
    write_page(
        folder / REPORT,
        "study.html",
        bundle=results[0].model.bundle,
        simulated=simulated,
        sections=parts,
        charts={name: draw_chart(block) for name, block in tables.items() if isinstance(block, Chart)},
        splits=Counter(case["split"] or "none" for case in cases),
        patients=results[0].bootstrap.patients,
        training_patients=results[0].model.provenance["patients"],
        failed=failed,
        settings=settings,
        shown=shown,
        slug=slug,
    )
    return parts[0]


def _all_figures(result: Result) -> Iterator[dict[str, Any]]:
    for group, figures in [("", result.figures), *result.groups.items()]:
        flat = flattened(figures, "/")
        for name, value in flat.items():
            if not name.endswith("_interval_95") and not isinstance(value, list | None):
                low, high = flat.get(f"{name}_interval_95") or (None, None)
                yield {"method": result.name, "group": group, "figure": name, "value": value, "low": low, "high": high}
