"""Training's last step."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import parallel
from ..configs import config_files, refuse_unknown
from ..console import log
from ..data.splits import Splits
from ..errors import UqsegError, unwrapped
from ..files import as_path
from ..options import as_flag
from ..workflows import open_workflow


def check_calibration(bundle_root: Any, wanted: Any, folds: int, options: Mapping[str, Any]) -> None:
    """Refuse before training what would fail only after it."""
    if folds and not as_flag(wanted):
        raise UqsegError("--folds serves only calibration. Leave it out, or leave out --calibrate false.")
    refuse_unknown(options, config_files(as_path(bundle_root), "calibrate"))


def calibrate_trained(
    bundle_root: Any, wanted: Any, splits: Splits, overlays: Sequence[Path], options: Mapping[str, Any]
) -> None:
    """The model is saved by now, so data that do not allow calibration are no failure of training."""
    if not as_flag(wanted) or parallel.rank():
        return
    given = {**options, "calibration_cases": splits.cases, "overlays": list(overlays), "check_alone": None}
    given["fitter#again"] = False  # A run that resumes a finished model has nothing to do.
    try:
        with unwrapped():
            open_workflow(as_path(bundle_root), "calibrate", [], given).run()
    except UqsegError as error:
        log.warning(f"The model is saved, but not calibrated: {error} Then run uqseg calibrate.")
