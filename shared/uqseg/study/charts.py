"""Drawing a report's charts."""

import base64
import io
import math
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..evaluation.pooling import SIZE
from ..evaluation.sparsification import ORACLE, RANDOM, RIVAL
from .blocks import Chart, Panel

# Paul Tol's muted colours, which stay distinct with colour-blindness.
_COLOURS = ["#332288", "#cc6677", "#117733", "#88ccee", "#ddcc77", "#aa4499", "#44aa99", "#882255", "#999933"]
_RIVAL_STYLE = {"color": "#555555", "linestyle": "-."}
_FIXED = {
    ORACLE: {"color": "black", "linestyle": "--"},
    RANDOM: {"color": "#999999", "linestyle": ":"},
    RIVAL: _RIVAL_STYLE,
    SIZE: _RIVAL_STYLE,
}
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "text.parse_math": False,  # Names of classes and centres are the user's text.
}


def draw_chart(chart: Chart) -> tuple[str, float]:
    """The chart as a data URL, and its width in inches."""
    labels = sorted(dict.fromkeys(label for panel in chart.panels for label in panel.series), key=_FIXED.__contains__)
    styles = {
        label: {"color": _COLOURS[index % len(_COLOURS)], "linestyle": "-" if index < len(_COLOURS) else "--"}
        for index, label in enumerate(label for label in labels if label not in _FIXED)
    } | _FIXED
    columns = min(chart.columns, len(chart.panels))
    rows = math.ceil(len(chart.panels) / columns)
    width, height = (3.1, 2.6) if columns > 2 else (5.2, 3.6)
    with rc_context(_STYLE):
        figure: Any = Figure((width * columns + 2 * (len(labels) > 1), height * rows), layout="constrained")
        handles: dict[str, Any] = {}
        for index, panel in enumerate(chart.panels, 1):
            handles |= _draw_panel(figure.add_subplot(rows, columns, index), panel, styles)
        if len(labels) > 1:
            figure.legend([handles[label] for label in labels], labels, loc="outside right upper", frameon=False)
        stream = io.BytesIO()
        figure.savefig(stream, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode(), figure.get_figwidth()


def _draw_panel(axes: Any, panel: Panel, styles: dict[str, Any]) -> dict[str, Any]:
    handles = {}
    for index, (label, (x, y)) in enumerate(panel.series.items()):
        y, colour = np.asarray(y, np.float64), styles[label]["color"]
        if panel.style == "bars":
            width = 0.8 / len(panel.series)
            handles[label] = axes.bar(np.arange(len(x)) - 0.4 + (index + 0.5) * width, y, width, color=colour)
            axes.set_xticks(range(len(x)), x, rotation=25, ha="right")
        elif panel.style == "points":
            handles[label] = axes.scatter(x, y, s=9, color=colour, alpha=0.6, linewidths=0)
        else:
            (handles[label],) = axes.plot(x, y, marker="." if len(x) <= 20 else "", **styles[label])
            if np.issubdtype(np.asarray(x).dtype, np.integer):
                axes.locator_params("x", integer=True)
    if panel.diagonal:
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.7)
    for name in panel.log:
        if any((np.asarray(pair["xy".index(name)], float) > 0).any() for pair in panel.series.values()):
            getattr(axes, f"set_{name}scale")("log")
            axes.locator_params(name, numticks=5)
            # The default labels of a log axis are math text.
            getattr(axes, f"{name}axis").set_major_formatter("{x:g}")
            getattr(axes, f"{name}axis").set_minor_formatter("")
    axes.set(title=panel.title, xlabel=panel.x, ylabel=panel.y)
    return handles
