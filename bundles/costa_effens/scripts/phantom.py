"""A simulated TOF-MRA head around some vessels. Axes are RAS, lengths are in mm, and the brightest blood is about 1."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from uqseg.data.scan import Grid
from uqseg.simulation import smooth_noise

from .vessel_tree import BRAIN


@dataclass(frozen=True)
class Centre:
    """A scanner: its voxel size, the brain's brightness, the noise, the bias field's strength and the blur in mm."""

    spacing: tuple[float, float, float]
    tissue: float
    noise: float
    bias: float
    blur: float


# COSTA's centres lend their names. The numbers are made up, with the last four shifted from the first two.
CENTRES = {
    "IXI-Guys": Centre((0.47, 0.47, 0.8), tissue=0.20, noise=0.028, bias=0.20, blur=0.25),
    "IXI-HH": Centre((0.47, 0.47, 0.8), tissue=0.16, noise=0.020, bias=0.25, blur=0.20),
    "IXI-IOP": Centre((0.36, 0.36, 0.8), tissue=0.26, noise=0.040, bias=0.20, blur=0.35),
    "ADAM": Centre((0.38, 0.38, 0.55), tissue=0.13, noise=0.024, bias=0.30, blur=0.25),
    "ICBM": Centre((0.62, 0.62, 0.62), tissue=0.24, noise=0.022, bias=0.30, blur=0.30),
    "LocH1": Centre((0.42, 0.42, 0.7), tissue=0.30, noise=0.045, bias=0.25, blur=0.20),
}


def simulate_scan(
    generator: np.random.Generator, vessels: np.ndarray, centre: Centre, *, skull: bool
) -> tuple[np.ndarray, np.ndarray, Grid]:
    """The scan, its label and their grid. Without `skull`, all outside the brain is zero, as after skull-stripping."""
    shape, spacing = vessels.shape, np.array(centre.spacing)

    def texture(size: float) -> np.ndarray:
        return smooth_noise(generator, shape, (size / spacing).tolist())

    axes = (np.linspace(-1, 1, side, dtype=np.float32) / float(half) for side, half in zip(shape, BRAIN, strict=True))
    x, y, z = np.meshgrid(*axes, indexing="ij", sparse=True)
    reach = np.sqrt(x**2 + y**2 + z**2) + 0.015 * texture(12)  # 1 on the brain's surface
    brain = reach < 1

    sulci = np.exp(-((texture(7) / 0.18) ** 2))
    image = brain * centre.tissue * (1 + 0.07 * texture(3)) * (1 - 0.45 * sulci)
    # Bright but no artery: patches such as fat or blood products, and veins, which show where two sheets cross.
    patches = texture(generator.uniform(4, 7))
    patches = np.clip((patches - np.percentile(patches[brain], generator.uniform(95.5, 97))) * 3, 0, 1)
    image += brain * patches * generator.uniform(0.42, 0.62) * (1 + 0.15 * texture(1.5))
    image += brain * 0.45 * centre.tissue * np.exp(-(texture(12) ** 2 + texture(12) ** 2) / 0.012)
    if skull:
        fat = np.exp(-(((reach - 1.13) / 0.04) ** 2)) * np.clip(0.42 + 0.14 * texture(6), 0, None)
        image += fat + 0.04 * (~brain & (reach < 1.13))

    # Inflow makes wide vessels bright. Slow blood in thin ones saturates, more so high in the slab.
    calibre = np.clip(gaussian_filter(vessels, 1.1 / spacing) * 1.7, 0, 1)
    inflow = (0.26 + 0.55 * calibre) * np.exp(0.16 * texture(8) - 0.22 * z)
    image += vessels * (centre.tissue + inflow - image)

    bias = np.exp(centre.bias * np.tanh(texture(0.6 * float((spacing * shape).max()))))
    image = gaussian_filter(image * bias, centre.blur / spacing)
    real, imaginary = centre.noise * generator.standard_normal((2, *shape), dtype=np.float32)
    image = np.hypot(image + real, imaginary)
    label = vessels > 0.5
    if not skull:
        image *= brain | (calibre > 0.02)

    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -spacing * shape / 2
    return (image * generator.uniform(500, 1500)).astype(np.int16), label.astype(np.uint8), Grid(shape, affine)
