"""HTML pages. Each is one file that loads nothing else."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..files import write_text
from .pictures import ERROR_COLOURS, HEAT, class_colour


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"
    return f"{number}\N{NO-BREAK SPACE}{unit.replace('mm3', 'mm³').replace('mm2', 'mm²')}"


_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters |= {"figure": _figure, "amount": _amount}
_PAGES.globals |= {
    "class_colour": class_colour,
    "error_colours": ERROR_COLOURS,
    "heat": ", ".join(f"rgb({red} {green} {blue})" for red, green, blue in HEAT[::51]),
}


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, _PAGES.get_template(template).render(**content))
