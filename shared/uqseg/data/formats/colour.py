"""Grey volumes that were saved in colour."""

from pathlib import Path

import numpy as np

from ...errors import UqsegError


def grey_of(path: Path, voxels: np.ndarray) -> np.ndarray:
    """Of (..., channels). Channels that differ are other images or drawings, and no mix of them is the scan."""
    if voxels.shape[-1] not in (3, 4) or (voxels[..., 1:3] != voxels[..., :1]).any():
        raise UqsegError(f"{path} holds {voxels.shape[-1]} different values a voxel. Save it as a grey image.")
    return voxels[..., 0]
