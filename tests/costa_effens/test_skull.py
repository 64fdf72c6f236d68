import shutil

import numpy as np
import pytest

from bundles.costa_effens.scripts.phantom import CENTRES, simulate_scan
from bundles.costa_effens.scripts.skull import looks_stripped
from bundles.costa_effens.scripts.vessel_tree import grow_vessels
from tests.helpers import MRA, Trained, read_json, voxels
from uqseg.data.formats import write_nifti
from uqseg.errors import UqsegError


def head(centre="IXI-Guys", seed=0, *, skull):
    generator = np.random.default_rng(seed)
    vessels = grow_vessels(generator, np.array([24.0, 26, 20]), CENTRES[centre].spacing)
    return simulate_scan(generator, vessels, CENTRES[centre], skull=skull)


@pytest.mark.parametrize("centre", CENTRES)
def test_the_kind_of_a_scan_shows_at_any_scale(centre):
    stripped, whole = (head(centre, skull=skull)[0] for skull in (False, True))
    assert looks_stripped(stripped) and looks_stripped(stripped / 7 - 100)
    assert not looks_stripped(whole)
    assert not looks_stripped(np.pad(whole, 8))  # As where a scanner clears the air


@pytest.mark.parametrize("skull", [False, True])
def test_a_model_refuses_the_other_kind_and_names_the_fix(tmp_path, skull):
    for index in range(2):
        scan, label, grid = head(seed=index, skull=skull)
        write_nifti(tmp_path / f"data/images/{index}.nii.gz", scan, grid)
        write_nifti(tmp_path / f"data/labels/{index}.nii.gz", label, grid)
    model = Trained(MRA, tmp_path / "data", None).train_again(tmp_path / "model")
    own, fix = ("present", "no brain_mask") if skull else ("stripped", "Give it a brain_mask")
    assert read_json(model.folder / "model.json")["scan_kinds"] == [own]

    scan, _, grid = head(seed=5, skull=not skull)
    write_nifti(tmp_path / "other.nii.gz", scan, grid)
    with pytest.raises(UqsegError, match=f"other.nii.gz .*{fix}.*--skull {own}"):
        model.run("predict", tmp_path / "other.nii.gz", tmp_path / "out")
    out = model.run("predict", tmp_path / "other.nii.gz", tmp_path / "out", skull=own)
    assert read_json(out / "other" / "summary.json")["skull"] == own


def test_a_brain_mask_gives_the_result_of_the_stripped_scan(mra_model, tmp_path):
    assert read_json(mra_model.folder / "model.json")["scan_kinds"] == ["present", "stripped"]
    (whole, _, grid), brain = head(skull=True), head(skull=False)[0] > 0
    for name, values in {"whole": whole, "brain": brain * np.uint8(255), "stripped": whole * brain}.items():
        write_nifti(tmp_path / f"{name}.nii.gz", values, grid)
    shutil.copy(tmp_path / "whole.nii.gz", tmp_path / "masked.nii.gz")
    (tmp_path / "cases.csv").write_text("image,brain_mask\nmasked.nii.gz,brain.nii.gz\nstripped.nii.gz,\nwhole.nii.gz,")
    out = mra_model.run("predict", tmp_path, tmp_path / "out")
    np.testing.assert_array_equal(*(voxels(out / name / "uncertainty.nii.gz") for name in ("masked", "stripped")))
    kinds = [read_json(out / name / "summary.json")["skull"] for name in ("masked", "stripped", "whole")]
    assert kinds == ["stripped", "stripped", "present"]
