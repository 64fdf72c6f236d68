"""What `summary.json` says about one postprocessed case."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.classes import Classes
from ..privacy import masked

_WHERE_PRESENT = ("amounts_by_slice", "zones", "labelled_share", "metrics", "region_count", "regions")


def summarise(output: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
    case, scan, estimate = output["case"], output["scan"], output["estimate"]
    measures = dict(estimate.scan_measures)
    for name, values in output["maps"].items():
        measures |= {f"{name}_{how}": value for how, value in map_summaries(output["regrid"].turn(values)).items()}
    return {
        "case": case.name,
        "image": masked(case.image),
        **{key: getattr(case, key) for key in ("patient", "group", "split")},
        "columns": dict(case.columns),
        "scan_simulated": scan.simulated,
        "shape": scan.grid.file_shape,
        "spacing_mm": scan.grid.known_sizes,
        **({"skull": scan.kind} if scan.kind else {}),
        "label_values": classes.by_name,
        "amounts": output["amounts"],
        "unit": output["unit"],
        **output.get("decisions", {}),
        "uncertainty": {
            "score": estimate.score,
            "score_measure": estimate.score_name,
            "map_measure": "entropy of the mean, in bits",
            "classes": dict(zip(classes.names, estimate.class_scores, strict=False)),
            "measures": measures,
        },
        **{key: output[key] for key in _WHERE_PRESENT if key in output},
    }


def map_summaries(values: np.ndarray) -> dict[str, float]:
    """A map's mean, its maximum, and the mean of its highest hundredth."""
    count = -(-values.size // 100)
    # Partitioning a whole map is slow on its many equal values. A part of it gives a bound that rules most out.
    flat = values.ravel(order="K")
    bound = np.sort(flat[::16])[-count]
    top = np.sort(np.append(flat[flat > bound], np.full(count, bound)))[-count:]
    return {
        "mean": float(values.mean(dtype=np.float64)),
        "max": float(top.max()),
        "top_percent": float(top.mean(dtype=np.float64)),
    }
