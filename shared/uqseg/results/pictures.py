"""The pictures of a case page."""

import base64
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from ..data.classes import UNLABELLED
from ..sampling.accumulator import LEARNED_MAPS

# Okabe and Ito's colours, which stay distinct with colour-blindness.
_CLASS_COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2"]
# As in the vessel paper's figures.
ERROR_COLOURS = {"correct": "#e0332b", "false positive": "#ffe100", "missed": "#22c55e"}
NO_LABEL = "#2b4c7e"
HEAT = colormaps["inferno"](np.linspace(0, 1, 256), bytes=True)[:, :3]


@dataclass(frozen=True)
class View:
    """2D arrays of one size, as (rows, columns).

    Attributes:
        grey, uncertainty: from 0 to 1; an uncertainty of 1 is one bit or more.
        mask, reference: channel indices; the reference may hold `UNLABELLED`.
        aspect: the picture's height over its width.
        other_maps: more measures by name, each shown up to its own highest value.
    """

    title: str
    grey: np.ndarray
    mask: np.ndarray
    uncertainty: np.ndarray
    reference: np.ndarray | None
    aspect: float
    other_maps: Mapping[str, np.ndarray] = field(default_factory=dict)


# A bundle's choice of views of a postprocessed case, the most telling first.
Views = Callable[[Mapping[str, Any]], list[View]]


def other_maps(case: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Those of a case's maps that are worth showing beside the entropy."""
    return {name: case["maps"][name] for name in ("variance", *LEARNED_MAPS) if name in case["maps"]}


def shown_reference(case: Mapping[str, Any]) -> np.ndarray:
    """The label's channels, with `UNLABELLED` where there is none."""
    unlabelled = case.get("unlabelled")
    return case["reference"] if unlabelled is None else np.where(unlabelled, np.uint8(UNLABELLED), case["reference"])


def error_regions(mask: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, ...]:
    """In the order of `ERROR_COLOURS`."""
    labelled, wrong = reference != UNLABELLED, mask != reference
    found, true = (mask > 0) & labelled, (reference > 0) & labelled
    return found & ~wrong, found & wrong, true & ~found


def class_colour(channel: int) -> str:
    return _CLASS_COLOURS[(channel - 1) % len(_CLASS_COLOURS)]


def to_unit_range(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values.astype(np.float32) - low) / (high - low or 1), 0, 1)


def draw(view: View, long_side: int = 560) -> dict[str, Image.Image]:
    """The view's panels by title, all of one size."""
    width = long_side / max(view.aspect, 1)
    size = max(round(width), 1), max(round(width * view.aspect), 1)

    def scaled(values: np.ndarray, resampling: Image.Resampling = Image.Resampling.BILINEAR) -> Image.Image:
        return Image.fromarray(np.ascontiguousarray(values, np.uint8)).resize(size, resampling)

    def painted(regions: Mapping[str, np.ndarray]) -> Image.Image:
        picture = scan.copy()
        for colour, region in regions.items():
            picture.paste(colour, mask=scaled(region * 170, Image.Resampling.BOX))
        return picture

    def heated(values: np.ndarray) -> Image.Image:
        level = np.asarray(scaled(np.clip(values, 0, 1) * 255))
        opacity = Image.fromarray(np.minimum(level.astype(int) * 4, 255).astype(np.uint8))
        return Image.composite(Image.fromarray(HEAT[level]), scan.point(lambda value: value // 2), opacity)

    scan = scaled(view.grey * 255).convert("RGB")
    channels = range(1, int(view.mask.max()) + 1)
    colours = {class_colour(channel) for channel in channels}
    panels = {
        "Scan": scan,
        "Mask": painted({c: np.isin(view.mask, [k for k in channels if class_colour(k) == c]) for c in colours}),
        "Uncertainty": heated(view.uncertainty),
    }
    for name, values in view.other_maps.items():
        highest = float(values.max())
        panels[f"{name.replace('_', ' ').capitalize()}, up to {highest:.2g}"] = heated(values / (highest or 1))
    if view.reference is not None:
        labelled = view.reference != UNLABELLED
        colours_of = dict(zip(ERROR_COLOURS.values(), error_regions(view.mask, view.reference), strict=True))
        panels["Against the label"] = painted(colours_of if labelled.all() else colours_of | {NO_LABEL: ~labelled})
    return panels


def data_url(picture: Image.Image, kind: str = "JPEG", **options: Any) -> str:
    """Without options for Pillow, a JPEG that keeps thin coloured lines."""
    stream = io.BytesIO()
    picture.save(stream, kind, **options or {"quality": 88, "subsampling": 0})
    return f"data:image/{kind.lower()};base64,{base64.b64encode(stream.getvalue()).decode()}"
