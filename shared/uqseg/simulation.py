"""What both bundles' phantom generators need."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from .console import log
from .data.regrid import resize
from .errors import UqsegError
from .files import check_writable
from .runtime import for_each_scan

UNLABELLED = "unlabelled"  # The subfolder for scans to try a model on.


def smooth_noise(generator: np.random.Generator, shape: Sequence[int], scale: Sequence[float]) -> np.ndarray:
    """A 3D field with unit variance, which varies over about `scale` voxels along each axis."""
    coarse = [min(side, max(round(2 * side / size), 3)) for side, size in zip(shape, scale, strict=True)]
    sigma = [0.5 * size * cells / side for side, size, cells in zip(shape, scale, coarse, strict=True)]
    field = gaussian_filter(generator.standard_normal(coarse, dtype=np.float32), np.minimum(sigma, 1))
    field = resize(torch.from_numpy(field), shape).numpy()
    return (field - field.mean()) / field.std()


def write_scans(folder: Path, count: int, seed: int, write: Callable[[Path, int, np.random.Generator], None]) -> None:
    """Call `write` for each scan, with its folder, its index and a generator that depends on that and the seed."""
    if folder.is_dir() and any(folder.iterdir()):
        raise UqsegError(f"{folder} is not empty, and simulated scans must not mix with others. Name a new folder.")
    check_writable(folder, "folder")
    folder.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave what looks like a smaller data set.
    with TemporaryDirectory(dir=folder, prefix=".") as draft:
        for_each_scan(
            lambda index: write(Path(draft), index, np.random.default_rng([seed, index])), count, "Simulating"
        )
        for part in list(Path(draft).iterdir()):
            part.rename(folder / part.name)
    log.info(f"{count} simulated scans: {folder}")
