import csv
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from uqseg.workflows import run_workflow

ROOT = Path(__file__).parents[1]
OCT, MRA = "retouch_uq", "costa_effens"

TINY = {
    OCT: {"widths": [8, 16], "image_size": [64, 64], "patch_size": [32, 32], "batch_size": 8, "learning_rate": 0.01},
    MRA: {"widths": [8, 16], "patch_size": [24, 24, 16], "batch_size": 2, "learning_rate": 0.02, "samples": 2},
}
TINY[MRA]["calibration_share"] = 0  # So that training gets heads with and without their skull.
for options in TINY.values():
    options["calibrate"] = False
BRIEF = {"epochs": 2, "steps_per_epoch": 2}


@dataclass
class Trained:
    bundle: str
    data: Path
    folder: Path

    def run(self, command, data, out, **options):
        options = {"model_dir": self.folder, "output_dir": out, "samples": 3} | options
        run_workflow(command, self.bundle, data, **options)
        return out

    def train_again(self, folder, **options):
        run_workflow("train", self.bundle, self.data, model_dir=folder, **TINY[self.bundle] | BRIEF | options)
        return Trained(self.bundle, self.data, folder)

    def copy(self, folder):
        return Trained(self.bundle, self.data, shutil.copytree(self.folder, folder))

    def calibrate(self, data=None, **options):
        run_workflow("calibrate", self.bundle, data or self.data, **{"model_dir": self.folder, "samples": 3} | options)
        return read_json(self.folder / "calibration.json")["fits"][0]

    def summary(self, out, scan=None, **options):
        (path,) = self.run("predict", scan or self.one_scan, out, **options).glob("*/summary.json")
        return read_json(path)

    @property
    def one_scan(self):
        return min((self.data / "unlabelled").rglob("oct.mhd" if self.bundle == OCT else "*.nii.gz"))


def read_json(path):
    return json.loads(path.read_text())


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def voxels(path):
    return np.asarray(nib.load(path).dataobj)


def save_nifti(path, array, affine):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(array, affine)
    image.header.set_xyzt_units("mm")
    nib.save(image, path)
    return path


def save_picture(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rows).save(path)
    return path


def touch(folder, *names):
    """Files that differ from each other, for code that only lists or hashes them."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(str(folder / name))
    return [folder / name for name in names]


@st.composite
def affines(draw):
    """Oblique, mirrored and anisotropic."""
    angles = draw(st.tuples(*[st.integers(-180, 180)] * 3))
    steps = draw(st.tuples(*[st.sampled_from([0.3, 0.47, 0.8, -0.5, -1.2])] * 3))
    rotation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    return nib.affines.from_matvec(rotation * steps, draw(st.tuples(*[st.integers(-150, 150)] * 3)))
