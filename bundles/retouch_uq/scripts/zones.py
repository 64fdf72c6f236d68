"""Fluid in circles around the fovea, as on the ETDRS grid."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from monai.transforms import Transform

from uqseg.data.cases import case_of
from uqseg.data.classes import Classes
from uqseg.errors import UqsegError


def as_fovea(value: Any, source: str = "--fovea") -> tuple[float, float] | None:
    """An A-scan and a B-scan, given as two numbers or as text."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "").strip("[]() ")
    if text.lower() in ("", "none", "na", "n/a", "nan"):
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)[\s,;]+(\d+(?:\.\d+)?)", text)):
        raise UqsegError(f"{source} is {value!r}, but must be an A-scan and a B-scan, counted from 0, such as 256,24.")
    return float(match[1]), float(match[2])


class Zonesd(Transform):
    """Adds `zones` to a volume whose spacing is known.

    Args:
        diameters: in mm.
        fovea: as the file counts its A-scans and B-scans. A case's own `fovea` column overrules it.
    """

    conditions: ClassVar[dict[str, Any]] = {}
    only_reports = True

    def __init__(self, classes: Classes, diameters: Sequence[float], fovea: Any = None) -> None:
        self.classes = classes
        self.diameters = diameters
        self.fovea = as_fovea(fovea)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan, (b_scan, depth, lateral) = data["scan"], data["regrid"].axes
        if not scan.grid.has_volume or scan.grid.spacing is None:
            return dict(data)
        columns = dict(case_of(data).columns) if "case" in data else {}
        fovea = as_fovea(columns.get("fovea"), f"The fovea column of {scan.path}") or self.fovea
        sides, steps = (np.take(values, [lateral, b_scan]) for values in (scan.grid.shape, scan.grid.spacing))
        centre = (sides - 1) / 2 if fovea is None else np.array(fovea)
        if (centre > sides - 1).any():
            raise UqsegError(
                f"The fovea {centre[0]:g},{centre[1]:g} lies outside {scan.path}, which has {sides[0]} A-scans in each "
                f"of {sides[1]} B-scans. Count both from 0."
            )
        x, z = ((np.arange(side) - at) * step for side, at, step in zip(sides, centre, steps, strict=True))
        distance = np.hypot(x[:, None], z)
        room = (np.minimum(centre + 0.5, sides - 0.5 - centre) * steps).min()
        mask = data["pred"].transpose(lateral, b_scan, depth)
        thickness = [(mask == channel).sum(2, dtype=np.int32) for channel in range(1, self.classes.channels)]
        circles = [
            {
                "diameter_mm": diameter,
                "amounts": {
                    name: int(voxels[distance <= diameter / 2].sum()) * scan.grid.voxel_amount[0]
                    for name, voxels in zip(self.classes.names, thickness, strict=True)
                },
                # Scans that are sold as 6 mm wide fall a little short of it.
                "inside_scan": bool(diameter / 2 <= 1.03 * room),
            }
            for diameter in self.diameters
        ]
        around = "fovea" if fovea else "scan centre"
        return {**data, "zones": {"around": around, "a_scan": centre[0], "b_scan": centre[1], "circles": circles}}
