"""Training with the overrides that MONAI Label gives."""

import numpy as np
import pytest

from tests.helpers import OCT, ROOT, TINY, read_json, voxels
from uqseg.errors import UqsegError
from uqseg.workflows import open_workflow, run_workflow


@pytest.fixture
def studies(oct_model, tmp_path):
    """By the split that the model had them in, as converted copies."""

    def convert(**options):
        run_workflow("convert", OCT, oct_model.data, output_dir=(folder := tmp_path / "studies"), **options)
        return {
            split: [
                {"image": str(folder / name), "label": str(folder / "labels" / "final" / name)}
                for name in (f"{entry['case']}.nii.gz" for entry in entries)
            ]
            for split, entries in read_json(oct_model.folder / "splits.json").items()
        }

    return convert


def train(folder, train, val, **options):
    lists = {"train#dataset#data": train, "validate#dataset#data": val, "train#trainer#max_epochs": 1}
    open_workflow(
        ROOT / "bundles" / OCT, "train", [], {"model_dir": folder, "steps_per_epoch": 2} | lists | options
    ).run()
    record = read_json(folder / "splits.json")
    return {split: {entry["case"] for entry in entries} for split, entries in record.items()}


def names(items):
    return {item["image"].rpartition("/")[2].removesuffix(".nii.gz") for item in items}


def test_patients_keep_their_splits_however_the_lists_deal_them(oct_model, studies, tmp_path):
    had, model = studies(), oct_model.copy(tmp_path / "model")
    splits = train(model.folder, had["val"] + had["test"] + had["train"][:1], had["train"][1:] + had["calibration"])
    assert splits == {split: names(items) for split, items in had.items()}
    record = read_json(model.folder / "model.json")
    assert record["patch_size"] == TINY[OCT]["patch_size"] and record["provenance"]["settings"]["batch_size"] == 8
    assert read_json(model.run("evaluate", model.data, tmp_path / "out") / "metrics.json")["splits"] == {"test": 2}
    assert model.calibrate()["patients"]["calibration"] == 2


def test_test_scans_that_are_all_there_is_to_train_on_never_pass_for_test_scans_again(oct_model, studies, tmp_path):
    had, model = studies(), oct_model.copy(tmp_path / "model")
    assert names(had["test"]) <= train(model.folder, had["test"], [])["train"]
    scored = read_json(model.run("evaluate", model.data, tmp_path / "out") / "metrics.json")["per_case"]
    assert set(scored) == names(had["calibration"])


def test_labels_in_the_models_values_are_not_mapped_a_second_time(oct_model, studies, tmp_path):
    model = oct_model.train_again(tmp_path / "model", label_map="1:2,2:1", class_names="a,b,c")
    before = read_json(model.folder / "model.json")
    train(model.folder, studies(label_map="1:2,2:1")["train"], [])
    after = read_json(model.folder / "model.json")
    assert after["labels"] == before["labels"]
    np.testing.assert_array_equal(after["provenance"]["class_voxels"], before["provenance"]["class_voxels"])


def test_without_a_model_it_trains_one_and_without_lists_it_asks_for_data(studies, tmp_path):
    had = studies()
    assert train(tmp_path / "new", had["train"], had["test"], **TINY[OCT])["val"] == names(had["test"])
    with pytest.raises(UqsegError, match="--dataset_dir is not set"):
        run_workflow("train", OCT, None, model_dir=tmp_path / "new")


def test_a_label_that_lacks_a_class_does_not_make_the_model_forget_it(oct_model, studies, tmp_path):
    def dice(model, name):
        return read_json(model.run("evaluate", model.data, tmp_path / name, split="all") / "metrics.json")["dice"]

    model = oct_model.copy(tmp_path / "model")
    lone = next(item for item in studies()["train"] if len(np.unique(voxels(item["label"]))) == 2)
    train(model.folder, [lone], [], steps_per_epoch=200)
    assert read_json(model.folder / "model.json")["provenance"]["settings"]["learning_rate"] == pytest.approx(9e-5)
    assert dice(model, "after") > dice(oct_model, "before") - 0.05
