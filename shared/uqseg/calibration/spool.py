"""Estimates that wait on disk until their scaling is known. Only the voxels near structures are kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..results.scores import class_counts
from ..sampling.estimate import Estimate
from .near import Near
from .scaling import Voxels


def put_aside(path: Path, estimate: Estimate, near: Near) -> None:
    maps = {name: values.flatten()[near.voxels.to(values.device)].cpu() for name, values in estimate.maps.items()}
    torch.save({"near": vars(near), "maps": maps, "score": estimate.score, "score_name": estimate.score_name}, path)


def take_up(path: Path, grid: Sequence[int]) -> Estimate:
    saved = torch.load(path, weights_only=True)
    near = Near(**saved.pop("near"))
    probabilities, maps = torch.zeros(len(near.raw), *grid), {}
    probabilities[0] = 1
    probabilities.view(len(near.raw), -1)[:, near.voxels] = near.raw
    for name, values in saved.pop("maps").items():
        maps[name] = torch.zeros(tuple(grid))
        maps[name].view(-1)[near.voxels] = values
    return Estimate(probabilities, maps, **saved)


def labelled_voxels(item: Mapping[str, Any], near: Near, channels: np.ndarray) -> Voxels:
    """Those that get the whole scaling. `channels` is the label on the scan's grid."""
    regrid, voxels, used = item["regrid"], near.voxels.numpy(), near.weights.numpy() == 1
    if item.get("unlabelled") is not None:
        used &= regrid.label_to_network(item["unlabelled"].view(np.uint8)).ravel()[voxels] == 0
    label = regrid.label_to_network(channels).ravel()
    true = np.append(0, class_counts(label, len(near.raw)))
    return Voxels.drawn(near.raw.numpy()[:, used], label[voxels[used]], true)
