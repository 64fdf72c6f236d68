"""Pictures of every method on the same cases."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..files import read_json
from ..results.pictures import View, data_url, draw
from .blocks import Gallery
from .result import Result

_LONG_SIDE = 420


ExampleView = Callable[[Mapping[str, Any]], View]


def example_pictures(view: View) -> dict[str, str]:
    """The scan, the errors, the entropy, and the method's variance or learned map, by caption."""
    panels = draw(view, _LONG_SIDE)
    del panels["Mask"]
    named = {"scan": "Scan", "errors": "Against the label", "entropy": "Uncertainty"}
    pictures = {caption: panels.pop(title) for caption, title in named.items()} | panels
    return {caption.lower(): data_url(picture) for caption, picture in pictures.items()}


def gallery(
    title: str, results: Sequence[Result], cases: Sequence[Mapping[str, Any]], *, brief: bool = False
) -> Gallery:
    """The case of median Dice among `cases`, so that the example is neither flattering nor rare.

    Args:
        brief: one row, without the entropy.
    """
    ranked = sorted(cases, key=lambda case: (case["metrics"]["dice"] or 0, case["case"]))
    ranked = [case for case in ranked if case["metrics"]["dice"] is not None] or ranked
    name = ranked[len(ranked) // 2]["case"]
    rows: list[dict[str, str]] = []
    for result in results:
        pictures = read_json(result.case_file(name))["pictures"]
        scan = {"scan": pictures.pop("scan")}
        if brief:
            del pictures["entropy"]
        if not (brief and rows):
            rows.append(scan)
        rows[-1] |= {f"{result.name}: {caption}": url for caption, url in pictures.items()}
    return Gallery(title, f"Case {name}, which has the median Dice.", rows)
