"""Calibrations of a released version must keep holding. Add a folder for each format; never change one.

The models are tiny, and were trained for a few steps on ramps. `expected.json` holds what each gave when saved.
"""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import Trained, read_json, save_nifti
from uqseg.calibration.doubt import Doubt
from uqseg.calibration.record import FORMAT_VERSION, read_fits

SAVED = Path(__file__).parents[1] / "saved_calibrations"


def ramp(index):
    x, y, z = np.indices((16, 16, 16))
    return (8 * y + (x * index + z) % (3 + index)).astype(np.uint8), (y >= 9 + index % 4).astype(np.uint8)


def responses(folder, scratch):
    scan = save_nifti(scratch / "ramp.nii", ramp(20)[0], np.diag([0.05, 0.05, 0.05, 1]))
    options = {"axes": "lateral,depth,bscan"} if folder.name == "retouch_uq" else {"skull": "present"}
    summary = Trained(folder.name, scratch, folder).summary(scratch / "out", scan, calibrated=True, **options)
    (fit,), doubt = read_fits(folder), Doubt([0.01], 0.8, 0.9, 0.1)
    return [
        summary["calibration"]["temperature"],
        *summary["calibration"]["bias"].values(),
        *(summary["out_of_distribution"][key] for key in ("score", "threshold")),
        fit.intervals.around(doubt, 0, 0.8).margin,
        fit.quality.estimate(doubt, empty=False),
    ]


@pytest.mark.parametrize("folder", sorted(SAVED.glob("v*/*")), ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_saved_calibration_still_holds(folder, tmp_path):
    assert responses(folder, tmp_path) == pytest.approx(read_json(folder / "expected.json"), rel=1e-2)


def test_every_format_version_has_saved_calibrations():
    versions = {read_json(path)["format_version"] for path in SAVED.glob("v*/*/calibration.json")}
    assert versions == set(range(1, FORMAT_VERSION + 1))
