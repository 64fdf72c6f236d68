"""MONAI's `MetaTensor`s."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from monai.data import MetaTensor
from monai.data.utils import to_affine_nd

from ..scan import LPS_TO_RAS, Grid, Scan, check_size, volume_grid
from . import checked_voxels

IN_MEMORY = Path("MetaTensor")
_NIFTI_UNITS = {1: "meter", 3: "micron"}  # MONAI leaves a NIfTI file's affine in the file's unit.


def scan_of_tensor(tensor: MetaTensor) -> Scan:
    """A first axis of 1 is the channel."""
    plain = tensor.as_tensor().detach().cpu()
    voxels = (plain.float() if plain.dtype in (torch.bfloat16, torch.float16) else plain).numpy()
    voxels = voxels[0] if voxels.ndim > 2 and len(voxels) == 1 else voxels
    affine = to_affine_nd(3, tensor.affine.cpu().numpy().reshape(tensor.affine.shape[-2:]))
    # A tensor that was made without an affine has the identity.
    bare = np.array_equal(affine, np.eye(4)) and "pixdim" not in tensor.meta
    unit = "unknown" if bare else _NIFTI_UNITS.get(int(tensor.meta.get("xyzt_units", 0)) % 8, "mm")
    affine = LPS_TO_RAS @ affine if tensor.meta.get("space") == "LPS" else affine
    grid = volume_grid(IN_MEMORY, voxels.shape, affine, unit)
    check_size(IN_MEMORY, grid.shape)
    return Scan(IN_MEMORY, checked_voxels(IN_MEMORY, voxels.reshape(grid.shape)), grid)


def tensor_on_grid(values: np.ndarray, shape: Sequence[int], like: MetaTensor | Grid) -> MetaTensor:
    values = values.copy("K") if min(values.strides) < 0 else values
    tensor = torch.from_numpy(values).reshape(*shape)
    if isinstance(like, Grid):
        return MetaTensor(tensor, affine=torch.tensor(like.affine_mm))
    return MetaTensor(tensor, affine=like.affine.clone().cpu(), meta={"space": like.meta.get("space", "RAS")})
