"""Dice by the paper's own rules, for the tables that stand beside its figures. Two empty masks score 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def _counts(case: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels (B-scans, classes) in the mask, in the label and in both."""
    found, true, both = (np.array(case["curves"]["slices"][kind]) for kind in ("found", "true", "both"))
    return found, true, both


def _dice(found: np.ndarray, true: np.ndarray, both: np.ndarray) -> np.ndarray:
    return np.where(found + true > 0, 2 * both / np.maximum(found + true, 1), 1)


def volume_dice(case: Mapping[str, Any]) -> np.ndarray:
    """Each fluid's Dice over the B-scans whose label holds any fluid; NaN if none does."""
    found, true, both = (counts[:, 1:] for counts in _counts(case))
    wet = true.any(1)
    return _dice(found[wet].sum(0), true[wet].sum(0), both[wet].sum(0)) if wet.any() else np.full(true.shape[1], np.nan)


def bscan_dice(case: Mapping[str, Any], class_voxels: Sequence[int]) -> np.ndarray:
    """Each B-scan's Dice over the classes in either mask, background included, weighted by their rarity in training."""
    found, true, both = _counts(case)
    weights = (found + true > 0) * sum(class_voxels) / np.maximum(class_voxels, 1)
    return (weights * _dice(found, true, both)).sum(1) / weights.sum(1)
