"""What a report is made of. Tables and charts also give their numbers as rows for CSV."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..results.pages import figure


@dataclass(frozen=True)
class Number:
    value: float | None
    interval: Sequence[float] | None = None

    @staticmethod
    def of(figures: Mapping[str, Any], name: str) -> "Number":
        """One of some pooled figures, with its interval."""
        return Number(figures.get(name), figures.get(f"{name}_interval_95"))


def shown(cell: Any) -> str:
    value = cell.value if isinstance(cell, Number) else cell
    if value is None or isinstance(value, float):
        return figure(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def slug(title: str) -> str:
    return re.sub(r"\W+", "_", title.lower()).strip("_")


@dataclass(frozen=True)
class Table:
    """Each row maps column titles to text, numbers or `Number`s, and may lack columns."""

    title: str
    note: str
    rows: Sequence[Mapping[str, Any]]
    kind = "table"

    @property
    def columns(self) -> list[str]:
        """In an order that follows every row's, as far as the rows agree."""
        columns: list[str] = []
        for row in self.rows:
            place = len(columns)
            for column in reversed(list(row)):
                if column in columns:
                    place = columns.index(column)
                else:
                    columns.insert(place, column)
        return columns

    def csv_rows(self) -> Iterator[dict[str, Any]]:
        spread = {column for row in self.rows for column, cell in row.items() if isinstance(cell, Number)}
        for row in self.rows:
            flat = {}
            for column in self.columns:
                cell = row.get(column)
                number = cell if isinstance(cell, Number) else Number(cell)
                flat[column] = number.value
                if column in spread:
                    flat[f"{column}, low"], flat[f"{column}, high"] = number.interval or (None, None)
            yield flat

    def as_text(self) -> str:
        lines = [self.columns, *([shown(row.get(column, "")) for column in self.columns] for row in self.rows)]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        return "\n".join([self.title, *("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)])


def with_published(
    rows: Sequence[Mapping[str, Any]], published: Mapping[str, Sequence[Any]], columns: Sequence[str]
) -> list[dict[str, Any]]:
    """The rows with a paper's figure after each of ours. `published` has the `columns` by a row's first cell."""
    merged = []
    for row in rows:
        theirs = dict(zip(columns, published.get(next(iter(row.values())), ()), strict=False))
        cells: dict[str, Any] = {}
        for column, cell in row.items():
            cells |= {column: cell} | ({f"{column} (paper)": theirs[column]} if theirs.get(column) else {})
        merged.append(cells)
    return merged


@dataclass(frozen=True)
class Panel:
    """`series` maps a label to its x and y values."""

    title: str
    x: str
    y: str
    series: Mapping[str, tuple[Any, Any]]
    style: Literal["lines", "points", "bars"] = "lines"
    log: Literal["", "x", "y", "xy"] = ""
    diagonal: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    panels: Sequence[Panel]
    columns: int = 4
    kind = "chart"

    def csv_rows(self) -> Iterator[dict[str, Any]]:
        for panel in self.panels:
            for label, (xs, ys) in panel.series.items():
                for x, y in zip(np.asarray(xs).tolist(), np.asarray(ys, np.float64).tolist(), strict=True):
                    if np.isfinite(y):
                        yield {"panel": panel.title, "series": label, "x_is": panel.x, "x": x, "y_is": panel.y, "y": y}


@dataclass(frozen=True)
class Gallery:
    """Rows of pictures, each from a caption to a data URL."""

    title: str
    note: str
    rows: Sequence[Mapping[str, str]]
    kind = "gallery"


Block = Table | Chart | Gallery


@dataclass(frozen=True)
class Section:
    """A block without rows or panels is left out of the report."""

    title: str
    blocks: Sequence[Block]
    lines: Sequence[str] = field(default_factory=list)

    @property
    def filled(self) -> list[Block]:
        return [block for block in self.blocks if (block.panels if isinstance(block, Chart) else block.rows)]
