"""A simulated macular OCT volume. Arrays are (lateral, depth, B-scan), and lengths are in mm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from uqseg.simulation import smooth_noise

IRF, SRF, PED = 1, 2, 3
_WIDTH = 6.0
_RPE_THICKNESS = 0.035

# Where each layer ends, from the retina's inner surface (0) to the photoreceptor tips (1), and its reflectivity.
_LAYERS = {
    "nerve fibres": (0.10, 0.85),
    "ganglion cells": (0.22, 0.40),
    "inner plexiform": (0.35, 0.58),
    "inner nuclear": (0.47, 0.27),
    "outer plexiform": (0.57, 0.52),
    "outer nuclear": (0.85, 0.20),
    "ellipsoid zone": (0.92, 0.80),
    "outer segments": (1.00, 0.40),
}


@dataclass(frozen=True)
class Vendor:
    """
    Attributes:
        looks: the number of frames averaged, which smooths speckle.
        floor: the noise of empty space, as a reflectivity.
    """

    shape: tuple[int, int, int]
    depth: float
    looks: float
    floor: float
    gamma: float
    dtype: type


# The real scanners' proportions and types, on smaller grids.
VENDORS = {
    "Cirrus": Vendor((256, 320, 16), depth=2.0, looks=5, floor=0.16, gamma=0.9, dtype=np.uint8),
    "Spectralis": Vendor((256, 192, 12), depth=1.92, looks=22, floor=0.04, gamma=1.2, dtype=np.uint16),
    "Topcon": Vendor((256, 256, 16), depth=2.3, looks=8, floor=0.24, gamma=0.75, dtype=np.uint8),
}


def simulate_scan(
    generator: np.random.Generator, vendor: Vendor, shape: Sequence[int], *, healthy: bool
) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
    """The scan, its label and its spacing."""
    eye = _Eye(generator, shape, vendor.depth)
    fluids = [] if healthy else [fluid for fluid in (IRF, SRF, PED) if generator.random() < 0.65] or [IRF]
    reflectivity, label = eye.anatomy(fluids)
    return eye.image(reflectivity, vendor), label, tuple(eye.spacing.tolist())


class _Eye:
    def __init__(self, generator: np.random.Generator, shape: Sequence[int], depth: float) -> None:
        self.random = generator
        self.shape = tuple(shape)
        self.depth = depth
        self.spacing = np.array([_WIDTH, depth, _WIDTH]) / shape
        x, self.y, z = np.meshgrid(
            *(
                (np.arange(side, dtype=np.float32) + 0.5) * float(step)
                for side, step in zip(shape, self.spacing, strict=True)
            ),
            indexing="ij",
            sparse=True,
        )
        self.x, self.z = (axis - _WIDTH / 2 - generator.normal(0, 0.2) for axis in (x, z))  # From the fovea.

    def texture(self, across: float, down: float) -> np.ndarray:
        return smooth_noise(self.random, self.shape, (np.array([across, down, across]) / self.spacing).tolist())

    def relief(self, across: float) -> np.ndarray:
        """A random surface."""
        flat = (self.shape[0], 1, self.shape[2])
        return smooth_noise(self.random, flat, (across / self.spacing[0], 1, across / self.spacing[2]))

    def domes(self, count: tuple[int, int], radius: tuple[float, float], height: tuple[float, float]) -> np.ndarray:
        """Uneven blisters near the fovea, as their height at each A-scan. Each argument is a range."""
        heights = np.zeros_like(self.x + self.z)
        for _ in range(self.random.integers(*count, endpoint=True)):
            x, z = self.random.normal(0, 0.8, 2).tolist()
            reach = ((self.x - x) ** 2 + (self.z - z) ** 2) / self.random.uniform(*radius) ** 2
            heights = np.maximum(heights, self.random.uniform(*height) * (1 - reach))
        return heights * np.clip(1 + 0.15 * self.relief(0.5), 0.3, None)

    def anatomy(self, fluids: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        uniform, y = self.random.uniform, self.y
        detachment = self.domes((1, 2), (0.6, 1.4), (0.08, 0.26)) * (PED in fluids)
        pool = self.domes((1, 2), (0.8, 1.7), (0.06, 0.2)) * (SRF in fluids)
        swelling = self.domes((1, 3), (1.0, 2.0), (0.1, 0.26)) * (IRF in fluids)
        drusen = self.domes((0, 6), (0.1, 0.3), (0.02, 0.06))  # Solid, so no fluid.

        from_fovea = self.x**2 + self.z**2
        eye_motion = self.random.normal(0, 0.012, (1, 1, self.shape[2])).astype(np.float32)
        bruch = self.depth * uniform(0.56, 0.68) + uniform(-0.05, 0.05) * self.x - uniform(0.003, 0.02) * from_fovea
        bruch = bruch + 0.012 * self.relief(1.5) + eye_motion
        rpe_bottom = bruch - np.maximum(detachment, drusen)
        rpe_top = rpe_bottom - _RPE_THICKNESS
        retina_bottom = rpe_top - np.maximum(pool - 0.5 * detachment, 0)
        pit = np.exp(-from_fovea / 0.35)
        thickness = uniform(0.26, 0.32) * (1 - 0.38 * pit) + swelling + 0.006 * self.relief(0.6)
        level = 1 + (y - retina_bottom) / thickness

        # The inner layers thin out at the fovea.
        ends, shades = np.array(list(_LAYERS.values()), np.float32).T
        shades = shades * self.random.uniform(0.85, 1.15, len(shades)).astype(np.float32)
        layered = np.clip(level, 0, 1) ** (1 - 0.6 * pit)
        tissue = np.where(level < 0, 0.02, shades[np.searchsorted(ends[:-1], layered)])
        choroid = 0.45 * np.exp(-np.maximum(y - bruch, 0) / 0.25) * np.where(self.texture(0.15, 0.06) > 0.5, 0.35, 1)
        below_retina = [y > bruch, y > rpe_bottom, y > rpe_top]
        tissue = np.select(below_retina, [choroid, 0.5, 0.95], tissue).astype(np.float32)

        nuclear_layers = np.exp(-(((level - 0.58) / 0.27) ** 4))
        cysts = self.texture(uniform(0.14, 0.3), uniform(0.1, 0.2)) + 1.9 * nuclear_layers * np.tanh(swelling / 0.07)
        label = np.zeros(self.shape, np.uint8)
        label[(cysts > 1.6) & (swelling > 0.03) & (level > 0.28) & (level < 0.84)] = IRF
        label[(y > retina_bottom) & (y <= rpe_top)] = SRF
        label[(y > rpe_bottom) & (y <= bruch) & (detachment > drusen)] = PED

        # Turbid fluid can be as bright as the nuclear layers.
        turbidity = np.array([0, uniform(0.03, 0.13), uniform(0.03, 0.18), uniform(0.06, 0.32)], np.float32)
        tissue = np.where(label > 0, turbidity[label], tissue) * (1 + 0.12 * self.texture(0.2, 0.05))
        exudates = (self.texture(0.05, 0.03) > 2.9) & (level > 0.3) & (level < 0.85) & (label == 0)
        tissue[exudates] = 0.9
        shadows = 0.6 * np.exp(-((self.relief(0.9) / 0.07) ** 2)) * (1 - pit)  # Of the retinal vessels.
        return tissue * (1 - shadows * (level > 0.15)), label

    def image(self, reflectivity: np.ndarray, vendor: Vendor) -> np.ndarray:
        signal = self.random.uniform(0.65, 1.0) * np.exp(0.14 * self.relief(2.0))
        blurred = gaussian_filter(reflectivity, (0.014 / self.spacing[0], 0.005 / self.spacing[1], 0))
        speckle = self.random.standard_gamma(vendor.looks, self.shape, dtype=np.float32) / vendor.looks
        brightness = (blurred * signal + vendor.floor) * speckle / (1.3 + vendor.floor)
        return (np.clip(brightness, 0, 1) ** vendor.gamma * np.iinfo(vendor.dtype).max).astype(vendor.dtype)
