import subprocess

import numpy as np
import pytest
from pydicom import uid

from tests.dicom_files import save_multi_frame, save_series
from tests.helpers import voxels
from tests.label.server import LABEL_VENV

pytestmark = pytest.mark.label


def test_monai_labels_pydicom_reads_what_ours_does(tmp_path):
    scan, affine = np.random.default_rng(0).integers(0, 2000, (40, 48, 8), np.uint16), np.diag([0.5, 0.5, 0.8, 1])
    syntaxes = {"plain": None, "rle": uid.RLELossless, "ls": uid.JPEGLSLossless, "j2k": uid.JPEG2000Lossless}
    for name, syntax in syntaxes.items():
        save_series(tmp_path / "data" / name, scan, affine, syntax=syntax)
    save_multi_frame(tmp_path / "data" / "frames.dcm", scan, affine)
    save_series(tmp_path / "data" / "high_bits", scan | 0xF000, affine, BitsStored=12, HighBit=11)

    python = LABEL_VENV / "bin" / "python"
    subprocess.run([python, "-c", "import pydicom; assert pydicom.__version__ < '3'"], check=True)
    subprocess.run([python, "-m", "uqseg", "convert", "costa_effens", "data"], cwd=tmp_path, check=True)
    copies = list(tmp_path.glob("runs/costa_effens/studies/*.nii.gz"))
    assert len(copies) == 6
    for copy in copies:
        np.testing.assert_array_equal(voxels(copy), scan)
