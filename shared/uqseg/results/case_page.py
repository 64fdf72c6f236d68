"""A case's page: one file, within a size that mail takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..files import write_text
from .pages import render
from .pictures import Views, data_url, draw
from .viewer import Slicer, Viewer

LARGEST_PAGE = 10_000_000
_VIEWER_MARKUP = 50_000
_REGIONS_SHOWN = 200


def write_case_page(
    path: Path, output: Mapping[str, Any], summary: Mapping[str, Any], views: Views, slicer: Slicer | None
) -> None:
    rows = [(view.title, {name: data_url(panel) for name, panel in draw(view).items()}) for view in views(output)]
    viewer = Viewer(output, (slicer or Viewer.as_stored)(output))
    regions = summary.get("regions", [])[:_REGIONS_SHOWN]
    places = [viewer.place(region["voxel"]) for region in regions]
    content = {"case": summary, "simulated": summary["simulated"], "rows": rows, "slicing": viewer.slicing}
    content |= {"regions": regions, "places": places}
    page = render("case.html", **content, viewer=None)
    if slices := viewer.slices(LARGEST_PAGE - _VIEWER_MARKUP - len(page.encode())):
        paging = {"slices": slices, "places": places, "first": viewer.fullest, "name": viewer.slicing.name}
        page = render("case.html", **content, viewer=paging)
    write_text(path, page)
