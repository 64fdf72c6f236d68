import pytest
import torch

from bundles.retouch_uq.scripts import retouch_cases, simulate
from tests.helpers import OCT, read_json
from uqseg.data.discovery import find_cases
from uqseg.errors import UqsegError
from uqseg.files import write_csv

STILL = {"learning_rate": 1e-9, "weight_decay": 0}


def kernels(model):
    return {name: values for name, values in torch.load(model.folder / "model.pt").items() if values.ndim > 1}


def cases(model, split):
    return {entry["sha256"] for entry in read_json(model.folder / "splits.json")[split]}


def test_it_starts_from_every_weight_and_keeps_the_network_the_grid_and_the_splits(model, tmp_path):
    other = {"image_size": [32, 32]} if model.bundle == OCT else {"voxel_size": [1, 1, 1]}
    tuned = model.train_again(tmp_path, init_dir=model.folder, widths=[2, 4], seed=5, **STILL, **other)
    torch.testing.assert_close(kernels(tuned), kernels(model), atol=1e-5, rtol=0)
    before, after = (read_json(one.folder / "model.json") for one in (model, tuned))
    assert all(before[key] == after[key] for key in ("method", "architecture", "classes", "preprocessing"))
    assert after["provenance"]["settings"]["init_sha256"] == before["weights_sha256"]
    assert all(cases(tuned, split) == cases(model, split) for split in ("train", "val", "calibration", "test"))


def test_each_member_starts_from_its_own(oct_model, tmp_path):
    ensemble = oct_model.train_again(tmp_path / "a", method="ensemble", members=2)
    tuned = oct_model.train_again(tmp_path / "b", init_dir=ensemble.folder, **STILL)
    torch.testing.assert_close(kernels(tuned), kernels(ensemble), atol=1e-5, rtol=0)


def test_a_method_may_add_its_head(oct_model, tmp_path):
    tuned = oct_model.train_again(tmp_path, init_dir=oct_model.folder, method="error_prediction", **STILL)
    assert kernels(tuned).keys() - kernels(oct_model).keys() == {"uncertainty_head.weight"}


def test_what_the_first_model_saw_never_passes_for_a_test_scan(oct_model, tmp_path):
    simulate(tmp_path / "new", scans=6, seed=3, shape=(96, 96, 4), unlabelled=0)
    options = {"init_dir": oct_model.folder, "calibrate": True, "calibrate_with": {"samples": 3}, "folds": 2}
    tuned = oct_model.train_again(tmp_path / "model", dataset_dir=tmp_path / "new", **options)
    assert cases(oct_model, "train") < cases(tuned, "train")
    assert tuned.summary(tmp_path / "one")["calibration"]["patients"]["folds"] == 3
    scored = read_json(tuned.run("evaluate", oct_model.data, tmp_path / "out") / "metrics.json")["per_case"]
    record = read_json(oct_model.folder / "splits.json")
    assert scored and not scored.keys() & {entry["case"] for entry in record["train"] + record["val"]}


def test_a_list_that_moves_a_trained_patient_to_test_is_refused(oct_model, tmp_path):
    trained = read_json(oct_model.folder / "splits.json")["train"][0]["case"]
    found = [case for case in find_cases(oct_model.data, retouch_cases) if case.label]
    rows = [{"image": c.image, "label": c.label, "split": "test" * (c.name == trained)} for c in found]
    write_csv(tmp_path / "cases.csv", rows)
    with pytest.raises(UqsegError, match="--init_dir had them in train"):
        oct_model.train_again(tmp_path / "model", init_dir=oct_model.folder, dataset_dir=tmp_path / "cases.csv")
