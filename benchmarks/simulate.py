"""The benchmark's simulated scans. Their seeds differ from those of any scan that the product was tuned on."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from bundles.costa_effens.scripts import phantom as head_phantom
from bundles.costa_effens.scripts.vessel_tree import grow_vessels
from bundles.retouch_uq.scripts import phantom as eye_phantom
from uqseg.data.formats import write_nifti
from uqseg.data.scan import SIMULATED, Grid
from uqseg.files import write_csv

Simulated = tuple[np.ndarray, np.ndarray, Grid]


def heads(generator: np.random.Generator, shape: Sequence[int]) -> Iterator[Simulated]:
    """With skull, and with noise in the air, as a scanner gives them."""
    centre = head_phantom.CENTRES["IXI-Guys"]
    while True:
        vessels = grow_vessels(generator, np.multiply(shape, centre.spacing), centre.spacing)
        yield head_phantom.simulate_scan(generator, vessels, centre, skull=True)


def fine_heads(generator: np.random.Generator, shape: Sequence[int]) -> Iterator[Simulated]:
    """Heads of half the size, with each voxel split in four. The spacing stays, so the network gets all of them."""
    for voxels, label, grid in heads(generator, (shape[0] // 2, shape[1] // 2, shape[2])):
        voxels, label = (values.repeat(2, 0).repeat(2, 1) for values in (voxels, label))
        yield voxels, label, Grid(voxels.shape, grid.affine)


def eyes(generator: np.random.Generator, shape: Sequence[int]) -> Iterator[Simulated]:
    for index in count():
        vendor = list(eye_phantom.VENDORS.values())[index % len(eye_phantom.VENDORS)]
        voxels, label, spacing = eye_phantom.simulate_scan(generator, vendor, shape, healthy=False)
        yield voxels, label, Grid(voxels.shape, np.diag([*spacing, 1]))


def half_wet_eyes(generator: np.random.Generator, shape: Sequence[int]) -> Iterator[Simulated]:
    """Volumes with fluid in half of their B-scans: an even choice among a denser volume's wet and dry ones."""
    wanted = (shape[2] + 1) // 2, shape[2] // 2
    for voxels, label, grid in eyes(generator, (*shape[:2], shape[2] * 3 // 2)):
        wet = label.any((0, 1))
        kinds = list(zip((np.flatnonzero(wet), np.flatnonzero(~wet)), wanted, strict=True))
        if all(len(indices) >= number for indices, number in kinds):
            chosen = [
                indices[((np.arange(number) + 0.5) * len(indices) / number).astype(int)] for indices, number in kinds
            ]
            order = np.sort(np.concatenate(chosen))
            yield voxels[:, :, order], label[:, :, order], Grid(tuple(shape), grid.affine)


KINDS = {maker.__name__: maker for maker in (heads, fine_heads, eyes, half_wet_eyes)}


def write_cases(cases: Path, kind: str, shape: Sequence[int], splits: Sequence[str]) -> None:
    """A case list, with one scan for each entry of `splits` beside it."""
    scans = KINDS[kind](np.random.default_rng([2027, len(splits), *shape]), shape)
    rows = []
    for index, split in enumerate(splits):
        voxels, label, grid = next(scans)
        rows.append({"image": f"scan{index}.nii.gz", "label": f"label{index}.nii.gz", "split": split})
        write_nifti(cases.with_name(rows[-1]["image"]), voxels, grid, note=SIMULATED)
        write_nifti(cases.with_name(rows[-1]["label"]), label, grid, note=SIMULATED)
    write_csv(cases, rows)
