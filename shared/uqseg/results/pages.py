"""HTML pages. Each is one file that loads nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..files import write_text
from .pictures import ERROR_COLOURS, HEAT, NO_LABEL, class_colour


def figure(value: float | None) -> str:
    """Three decimals; but two digits of a tiny number, and three of a large one."""
    if value is None:
        return "n/a"
    if 0 < abs(value) < 0.01:
        return f"{value:#.2g}"
    return f"{value:.3f}" if abs(value) < 10 else f"{float(f'{value:.3g}'):,.12g}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    return f"{_number(value)}\N{NO-BREAK SPACE}{unit.replace('mm3', 'mm³').replace('mm2', 'mm²')}"


def _interval(interval: Mapping[str, Any], unit: str) -> str:
    if interval["low"] is None:
        return "none"
    caveat = "" if interval["guaranteed"] else " (not guaranteed)"
    caveat = " (approximate)" if interval["note"].startswith("Approximate") else caveat
    return f"{_number(interval['low'])} to {_amount(interval['high'], unit)}{caveat}"


def _by_note(intervals: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
    notes = dict.fromkeys(interval["note"] for interval in intervals.values() if interval["note"])
    return [(note, [name for name, interval in intervals.items() if interval["note"] == note]) for note in notes]


_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters |= {"figure": figure, "amount": _amount, "interval": _interval, "by_note": _by_note}
_PAGES.globals |= {
    "class_colour": class_colour,
    "error_colours": ERROR_COLOURS,
    "no_label": NO_LABEL,
    "heat": ", ".join(f"rgb({red} {green} {blue})" for red, green, blue in HEAT[::51]),
}


def render(template: str, **content: Any) -> str:
    return _PAGES.get_template(template).render(**content)


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, render(template, **content))
