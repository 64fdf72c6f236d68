from pathlib import Path

import numpy as np
import pytest

from bundles.retouch_uq.scripts import Zonesd
from uqseg.data.cases import Case
from uqseg.data.classes import Classes
from uqseg.data.regrid import Regrid
from uqseg.data.scan import Grid, Scan
from uqseg.errors import UqsegError


def zones(mask, order=(0, 1, 2), column=None, fovea=None):
    """Of a mask (lateral, depth, B-scan) that is 6 mm wide and 0.4 mm deep, stored in some order."""
    steps, mask = (np.array([6, 0.4, 6]) / mask.shape)[list(order)], mask.transpose(order)
    axes = tuple(order.index(axis) for axis in (2, 1, 0))
    grid = Grid(mask.shape, np.diag([*steps, 1]), slice_axis=axes[0])
    data = {"pred": mask, "scan": Scan(Path("scan"), mask, grid), "regrid": Regrid(axes, (), mask.shape, mask.shape)}
    data["case"] = Case(Path("scan"), columns=(("fovea", column),) if column else ())
    return Zonesd(Classes(["fluid"], [1]), [1, 3, 6], fovea)(data)["zones"]


def amounts(found):
    return [circle["amounts"]["fluid"] for circle in found["circles"]]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_full_scan_gives_the_cylinders_volumes_around_its_centre(order):
    found = zones(np.ones((300, 4, 120), np.uint8), order)
    assert amounts(found) == pytest.approx([0.4 * np.pi * radius**2 for radius in (0.5, 1.5, 3)], rel=0.01)
    assert found["around"] == "scan centre" and all(circle["inside_scan"] for circle in found["circles"])


@pytest.mark.parametrize(
    "given", [{"fovea": (10, 20)}, {"fovea": (50, 5), "column": "10 20"}, {"column": "[10.0, 20]"}]
)
def test_a_given_fovea_moves_the_circles(given):
    mask = np.zeros((60, 4, 30), np.uint8)
    mask[10, 0, 20] = mask[20, 0, 20] = mask[10, 0, 10] = mask[59, 0, 0] = 1  # 0, 1, 2 and over 3 mm away
    found = zones(mask, **given)
    assert amounts(found) == pytest.approx([0.002, 0.004, 0.006]) and found["around"] == "fovea"
    assert [circle["inside_scan"] for circle in found["circles"]] == [True, False, False]


@pytest.mark.parametrize(
    ("column", "message"), [("10 30", "lies outside"), ("left", "must be an A-scan"), ("4", "must")]
)
def test_a_fovea_that_cannot_be_is_refused(column, message):
    with pytest.raises(UqsegError, match=message):
        zones(np.zeros((60, 4, 30), np.uint8), column=column)


@pytest.mark.parametrize("column", ["NA", "nan", " "])
def test_a_missing_value_means_the_scans_centre(column):
    assert zones(np.zeros((60, 4, 30), np.uint8), column=column)["around"] == "scan centre"
