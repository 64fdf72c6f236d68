"""A scan in memory, on its own grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Simulated scans carry this word in their headers, so it follows them into any folder or case list.
SIMULATED = "uqseg simulated"

_MM_PER_UNIT = {"meter": 1000.0, "mm": 1.0, "micron": 0.001}


@dataclass(frozen=True)
class Grid:
    """Where a file's voxels lie.

    Attributes:
        shape: (x, y, z), with x changing fastest in the file. A picture's x runs along its rows, and its z is 1.
        affine: from voxel indices to RAS coordinates in `unit`.
        unit: NIfTI's name for the unit of length, or "unknown" where the file has no geometry.
        flat: whether the file is 2D.
        spacing_trusted: False where the header's spacing cannot be true of such a scan.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    unit: str = "mm"
    flat: bool = False
    spacing_trusted: bool = True

    @property
    def affine_mm(self) -> np.ndarray:
        return np.diag([_MM_PER_UNIT.get(self.unit, 1.0)] * 3 + [1.0]) @ self.affine

    @property
    def spacing(self) -> np.ndarray | None:
        """The size of a voxel along each axis in mm, where it is known."""
        if self.unit == "unknown" or not self.spacing_trusted:
            return None
        return np.linalg.norm(self.affine_mm[:3, :3], axis=0)

    @property
    def voxel_amount(self) -> tuple[float, str]:
        """What one voxel adds to a class's amount, and in which unit."""
        single = self.shape[2] == 1
        if self.spacing is None:
            return 1.0, "pixels" if single else "voxels"
        if single:
            return float(self.spacing[0] * self.spacing[1]), "mm2"
        return float(abs(np.linalg.det(self.affine_mm[:3, :3]))), "mm3"


@dataclass(frozen=True)
class Scan:
    path: Path
    voxels: np.ndarray
    grid: Grid
    simulated: bool = False
