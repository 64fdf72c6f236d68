import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import SimpleITK as sitk

from uqseg.data.formats import read_scan, write_metaimage


def test_no_two_threads_are_in_itk_at_once(tmp_path, monkeypatch):
    write_metaimage(tmp_path / "scan.mhd", np.ones((4, 4, 4), np.uint8), (1, 1, 1))
    inside, counts = [], []

    def watched(call):
        def slowly(reader):
            inside.append(None)
            counts.append(len(inside))
            time.sleep(0.005)
            inside.pop()
            return call(reader)

        return slowly

    for name in ("ReadImageInformation", "Execute"):
        monkeypatch.setattr(sitk.ImageFileReader, name, watched(getattr(sitk.ImageFileReader, name)))
    with ThreadPoolExecutor(4) as pool:
        assert all(scan.voxels.all() for scan in pool.map(read_scan, [tmp_path / "scan.mhd"] * 8))
    assert counts == [1] * 16
