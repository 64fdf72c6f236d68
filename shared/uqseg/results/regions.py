"""A case's connected regions, each with its size, its place and how sure it is."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from monai.transforms import Transform
from scipy import ndimage

from ..data.classes import Classes
from ..data.masks import dilated

MOST_REGIONS = 1000
_DOUBTFUL = 0.8  # Bits: between two classes, a probability from 0.25 to 0.75
_SURE = 0.47  # Bits: a probability of 0.9
_LEAST_VOXELS = 5  # Of a region outside the mask

# Voxels' indices (voxels, 3), each one's region from 0, and the regions' channel, or 0 where it is yet to be found
Pieces = tuple[np.ndarray, np.ndarray, int]


class Regionsd(Transform):
    """Adds `regions`, the least certain first, and their `region_count`. Voxels that share a corner are connected.

    Args:
        tubes: the structures are trees, which hold together. The regions are then their doubtful pieces. Otherwise
            they are the mask's pockets, and the doubtful places that touch none.
    """

    conditions: ClassVar[dict[str, Any]] = {}
    only_reports = True

    def __init__(self, classes: Classes, *, tubes: bool = False) -> None:
        self.classes = classes
        self.tubes = tubes

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        # In the network's axis order, regions come out alike however the file was stored.
        mask, entropy = (data["regrid"].turn(values) for values in (data["pred"], data["maps"]["entropy"]))
        touching = np.ones((3, 3, 3), bool)
        touching[::2] = not data["scan"].grid.areas_only
        find = _doubtful_pieces if self.tubes else _pockets
        tables = [_measured(data, mask, entropy, *pieces) for pieces in find(mask, entropy, touching) if len(pieces[0])]
        columns = {name: np.concatenate([table[name] for table in tables]) for name in (tables or [{}])[0]}
        order = np.argsort(-columns.get("doubt", np.zeros(0)), kind="stable")
        rows = [{name: values[index].tolist() for name, values in columns.items()} for index in order[:MOST_REGIONS]]
        return {**data, "regions": [self._region(data, row) for row in rows], "region_count": len(order)}

    def _region(self, data: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any]:
        grid, voxel = data["scan"].grid, data["regrid"].index_to_scan(row["place"])
        placed = grid.placed and grid.header_spacing is not None and not grid.areas_only
        return {
            "class": self.classes.names[row["channel"] - 1],
            "size": row["voxels"] * grid.voxel_amount[0],
            "voxel": voxel,
            "position_mm": (grid.affine_mm @ [*voxel, 1])[:3].round(3).tolist() if placed else None,
            "share_in_mask": row["in_mask"],
            "share_of_samples": row.get("share"),
            "mean_probability": row["probability"],
            "mean_entropy": row["entropy"],
        }


def _pockets(mask: np.ndarray, entropy: np.ndarray, touching: np.ndarray) -> Iterator[Pieces]:
    for channel in range(1, int(mask.max()) + 1):
        yield *_connected(mask == channel, touching), channel
    voxels, region = _connected((mask > 0) | (entropy >= _DOUBTFUL), touching)
    apart = np.bincount(region, mask[tuple(voxels.T)]) == 0
    yield *_only(voxels, region, apart & (np.bincount(region) >= _LEAST_VOXELS)), 0


def _doubtful_pieces(mask: np.ndarray, entropy: np.ndarray, touching: np.ndarray) -> Iterator[Pieces]:
    # Every vessel's rim is doubtful, and is no piece of its own.
    rim = dilated(torch.from_numpy(np.ascontiguousarray((mask > 0) & (entropy < _SURE))), [1, 1, 1]).numpy()
    voxels, region = _connected(((mask > 0) | (entropy >= _DOUBTFUL)) & ~rim, touching)
    yield *_only(voxels, region, np.bincount(region) >= _LEAST_VOXELS), 0


def _connected(region: np.ndarray, touching: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not region.any():
        return np.zeros((0, 3), np.intp), np.zeros(0, np.intp)
    plane = np.asarray(region.any(0))
    lines = [np.flatnonzero(held) for held in (region.any((1, 2)), plane.any(1), plane.any(0))]
    box = region[tuple(slice(line[0], line[-1] + 1) for line in lines)]
    voxels = np.flatnonzero(box)
    places = np.stack(np.unravel_index(voxels, box.shape), 1) + [line[0] for line in lines]
    return places, ndimage.label(box, touching)[0].ravel()[voxels] - 1


def _only(voxels: np.ndarray, region: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return voxels[kept[region]], (kept.cumsum() - 1)[region[kept[region]]]


def _measured(
    data: Mapping[str, Any], mask: np.ndarray, entropy: np.ndarray, voxels: np.ndarray, region: np.ndarray, channel: int
) -> dict[str, np.ndarray]:
    order = np.argsort(region, kind="stable")
    voxels, region, sizes = voxels[order], region[order], np.bincount(region)
    starts, estimate, where = sizes.cumsum() - sizes, data["estimate"], tuple(voxels.T)

    def means(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, starts, dtype=np.float64).T / sizes).T

    grid = estimate.probabilities.shape[1:]
    nearest = np.ravel_multi_index(tuple(((2 * voxels + 1) * grid // np.multiply(2, mask.shape)).T), grid)
    index = torch.from_numpy(nearest).to(estimate.probabilities.device)
    probabilities = means(estimate.probabilities.flatten(1)[1:, index].T.cpu().numpy())
    channels = np.full(len(sizes), channel) if channel else 1 + probabilities.argmax(1)
    # A curved region's centre lies outside it.
    distances = np.square(voxels - means(voxels)[region]).sum(1)
    central = np.flatnonzero(distances == np.minimum.reduceat(distances, starts)[region])
    table = {
        "channel": channels,
        "voxels": sizes,
        "place": voxels[central[np.unique(region[central], return_index=True)[1]]],
        "in_mask": means(mask[where] > 0),
        "probability": probabilities[np.arange(len(sizes)), channels - 1],
        "entropy": means(entropy[where]),
    }
    if estimate.votes:
        table["share"] = (means(estimate.votes.for_class(nearest, channels[region])) >= 0.5).mean(1)
    # Specks are the most doubtful of all and matter least, so doubt counts in full only from some size up.
    return table | {"doubt": table["entropy"] * sizes / (sizes + _LEAST_VOXELS)}
