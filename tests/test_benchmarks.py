import numpy as np
import pytest
import torch

from benchmarks import floor, simulate, skipping, stock
from benchmarks.rows import Row
from tests.helpers import MRA, OCT, save_nifti, voxels
from uqseg.files import write_json
from uqseg.kernels import convolve, enlarge


def test_a_row_gives_the_reference_over_ours_and_a_target_only_where_there_is_one():
    record = Row("work", ours=2, reference=7, target=3).record()
    assert (record["name"], record["speedup"], record["target"]) == ("work", 3.5, 3)
    assert "target" not in Row("work", 2, 7).record()
    assert "MISSED" in str(Row("work", 2, 5, target=3))


def test_the_floor_counts_our_kernels_as_torch_counts_its_own():
    features, kernel = torch.rand(1, 4, 6, 6, 6), torch.rand(4, 4, 3, 3, 3)
    assert floor.operations(lambda: convolve(features, kernel, stride=2)) == 2 * 27 * 16 * 3**3
    assert floor.operations(lambda: enlarge(features, kernel)) == 2 * 27 * 16 * 6**3
    assert floor.operations(lambda: torch.conv_transpose3d(features, kernel, stride=2)) == 2 * 27 * 16 * 6**3


def test_half_of_the_benchmarks_bscans_hold_fluid():
    _, label, grid = next(simulate.half_wet_eyes(np.random.default_rng(0), (96, 96, 8)))
    assert label.shape == grid.shape and label.any((0, 1)).sum() == 4


@pytest.mark.parametrize(("fixture", "method"), [("oct_model", "mc_dropout"), ("oct_model", "tta"), ("mra_model", "")])
def test_the_rival_does_the_same_job(request, tmp_path, monkeypatch, fixture, method):
    model, cases = request.getfixturevalue(fixture), tmp_path / "cases.csv"
    kind, shape = {OCT: ("eyes", (64, 64, 3)), MRA: ("heads", (42, 42, 28))}[model.bundle]
    simulate.write_cases(cases, kind, shape, ["test"])
    monkeypatch.setattr(stock, "WINDOW", (24, 24, 16))

    stock.predict(model.bundle, cases, model.folder, tmp_path / "stock", method, samples=10)
    model.run("predict", cases, tmp_path / "ours", samples=10, **({"method": method} if method else {}))

    first, second = (voxels(tmp_path / side / "scan0" / "segmentation.nii.gz") for side in ("ours", "stock"))
    assert first.any() and 2 * ((first == second) & (first > 0)).sum() / ((first > 0).sum() + (second > 0).sum()) > 0.8


def test_the_skipping_check_tells_a_piece_that_fell_short_from_one_that_was_never_seen(tmp_path):
    for name, levels in {"full": (0.9, 0.6, 0.6, 0), "other": (0.9, 0.4, 0.01, 0.7)}.items():
        vessel = np.zeros((9, 3, 3), np.float32)
        vessel[:8:2, 1, 1] = levels
        scores = {"dice": 1, "error_detection": {}, "classes": {}}
        write_json(tmp_path / name / "metrics.json", {"per_case": {"a": scores}})
        write_json(tmp_path / name / "a" / "summary.json", {"uncertainty": {"score": 0}})
        save_nifti(tmp_path / name / "a" / "segmentation.nii.gz", np.uint8(vessel > 0.5), np.eye(4))
        save_nifti(tmp_path / name / "a" / "probabilities.nii.gz", np.stack([1 - vessel, vessel], -1), np.eye(4))

    found = skipping.differences(tmp_path / "full", tmp_path / "other", MRA)

    assert [found[count] for count in ("pieces", "dropped", "gained", "unseen")] == [3, 2, 1, 1]
