"""Checks on public scans that are not in the repository. UQSEG_REAL_DATA names their folder."""

import os
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from bundles.retouch_uq.scripts import retouch_cases
from tests.helpers import MRA, OCT, ROOT, read_json
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan
from uqseg.data.splits import Splits

REAL = Path(os.environ.get("UQSEG_REAL_DATA", ""))
pytestmark = pytest.mark.skipif("UQSEG_REAL_DATA" not in os.environ, reason="UQSEG_REAL_DATA is not set")


@pytest.mark.parametrize("bundle", [OCT, MRA])
def test_the_metadata_fits_the_model_zoo_s_schema(bundle):
    validator = jsonschema.Draft201909Validator(read_json(REAL / "zoo_meta_schema.json"))
    assert list(validator.iter_errors(read_json(ROOT / "bundles" / bundle / "configs" / "metadata.json"))) == []


def test_the_oedema_list_keeps_its_own_splits():
    cases = find_cases(REAL / "oct-oedema", retouch_cases)
    splits = Splits(cases, shares={"val": 0.15, "calibration": 0.15, "test": 0.2}, seed=0)
    assert [len(splits.items(split)) for split in ("train", "val", "test")] == [113, 27, 52]


@pytest.mark.parametrize("name", ["circle_of_willis.mha", "thresholded_head.nii.gz"])
def test_real_angiograms_get_masks_on_their_bright_voxels(mra_model, tmp_path, name):
    scan = read_scan(REAL / "mra-real" / name)
    mask = read_scan(next(mra_model.run("predict", scan.path, tmp_path).glob("*/segmentation.nii.gz")))
    np.testing.assert_allclose(mask.grid.affine, scan.grid.affine, atol=1e-4)
    assert scan.voxels[mask.voxels > 0].mean() > 2 * scan.voxels[mask.voxels == 0].mean()
