"""Choosing the variance above which a mask's voxels become background."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..evaluation.sparsification import VARIANCE_THRESHOLDS, Band
from ..results.postprocess import scored_mask

NO_CORRECTION = float(VARIANCE_THRESHOLDS[0])
_LEAST_GAIN = 0.002  # In Dice. For less, vessels are not worth cutting.


def dice_by_threshold(output: Mapping[str, Any]) -> list[float | None]:
    mask, reference = scored_mask(output), output["reference"]
    either = (mask | reference) > 0
    return Band(mask[either], reference[either]).by_threshold(output["maps"]["variance"][either])["corrected"]["dice"]


def best_threshold(cases: Sequence[Sequence[float | None]]) -> float:
    if not (scored := [dice for dice in cases if dice[0] is not None]):
        return NO_CORRECTION
    mean = np.array(scored).mean(0)
    return float(VARIANCE_THRESHOLDS[mean.argmax()]) if mean.max() >= mean[0] + _LEAST_GAIN else NO_CORRECTION
