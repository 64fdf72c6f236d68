import io
import struct
import sys

import numpy as np
import pytest
from PIL import Image

from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError

VOLUME = np.random.default_rng(0).integers(5, 250, (24, 20, 4)).astype(np.uint8)
LINEAR = (np.exp(VOLUME / 255 * 8.285 - 8.3) - 2.44e-4).astype(np.float32)
VOXEL, PIXEL = (pytest.approx(0.01 * 0.004 * 0.1), "mm3"), (pytest.approx(0.01 * 0.004), "mm2")


def save_vol(path, pattern, rows):
    head = struct.pack(
        "<12s3I3d2I2dId4sQiI",
        b"HSF-OCT-103",
        24,
        4,
        20,
        0.01,
        0.1,
        0.004,
        2,
        2,
        0.01,
        0.01,
        30,
        0,
        b"OD",
        13 * 10**16,
        pattern,
        256,
    )
    parts = [head.ljust(2048, b"\0"), bytes(4)]
    for row, b_scan in zip(rows, LINEAR.T, strict=True):
        parts += [struct.pack("<12sI4d", b"HSF-BS-103", 256, 1, row, 5, row).ljust(256, b"\0"), b_scan.tobytes()]
    path.write_bytes(b"".join(parts))
    return path


@pytest.mark.parametrize(
    ("pattern", "rows", "amount"),
    [(3, [4, 3.9, 3.8, 3.7], VOXEL), (3, [4, 3.9, 3.6, 3.5], PIXEL), (5, [4, 3.9, 3.8, 3.7], PIXEL)],
)
def test_heidelberg_raw_exports(tmp_path, pattern, rows, amount):
    scan = read_scan(save_vol(tmp_path / "scan.vol", pattern, rows))
    np.testing.assert_array_equal(scan.voxels, VOLUME)
    assert scan.grid.voxel_amount == amount


def save_e2e(path, places):
    """`places` has each B-scan's series and number."""
    fraction, exponent = np.frexp(LINEAR.T)
    coded = ((exponent + 62) << 10) + ((2 * fraction - 1) * 1024).astype(int)
    parts = [b"CMDb".ljust(88, b"\0")]
    for (series, number), b_scan in zip(places, coded.astype("<u2"), strict=True):
        body = struct.pack("<5I", b_scan.nbytes, 35652097, b_scan.size, *b_scan.shape) + b_scan.tobytes()
        parts += [
            struct.pack("<12s5I4i2H2I", b"MDbData", 0, 0, 0, len(body), 0, 1, 1, series, 2 * number, 1, 0, 2**30, 0),
            body,
        ]
    path.write_bytes(b"".join(parts))
    return path


def test_heidelberg_e2e(tmp_path):
    scan = read_scan(save_e2e(tmp_path / "scan.E2E", [(1, number) for number in (3, 2, 1, 0)]))
    np.testing.assert_allclose(scan.voxels[..., ::-1], VOLUME, atol=1)
    assert scan.grid.voxel_amount == (1, "voxels")
    with pytest.raises(UqsegError, match="it has 2 series"):
        read_scan(save_e2e(tmp_path / "eyes.E2E", [(1, 0), (1, 1), (2, 0), (2, 1)]))
    with pytest.raises(UqsegError, match="missing slice"):
        read_scan(save_e2e(tmp_path / "gap.E2E", [(1, number) for number in (0, 1, 3, 4)]))


@pytest.mark.parametrize(("pattern", "amount"), [(2, VOXEL), (3, PIXEL)])
def test_topcon(tmp_path, pattern, amount):
    pictures = struct.pack("<B6I", pattern, 0, 0, *VOLUME.shape, 0)
    for b_scan in VOLUME.T:
        Image.fromarray(b_scan).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
        pictures += struct.pack("<i", stream.tell()) + stream.getvalue()
    chunks = {b"@IMG_JPEG": pictures, b"@PARAM_SCAN_04": struct.pack("<12x3d", 0.24, 0.4, 4)}
    body = b"".join(bytes([len(name)]) + name + struct.pack("<I", len(data)) + data for name, data in chunks.items())
    (tmp_path / "scan.fda").write_bytes(b"FOCTFDA" + bytes(8) + body + b"\0")
    scan = read_scan(tmp_path / "scan.fda")
    np.testing.assert_array_equal(scan.voxels, VOLUME)
    assert scan.grid.voxel_amount == amount


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "eyepy.core.utils", None)
    with pytest.raises(UqsegError, match=r"pip install .*\[vendors\]"):
        read_scan(save_vol(tmp_path / "scan.vol", 3, range(4)))
