import pytest

from tests.helpers import OCT, read_json, touch
from uqseg.errors import UqsegError
from uqseg.label.launch import run_label


def stage(model, folder, **options):
    touch(folder, "studies/scan.nii.gz")
    options = {"model_dir": model.folder, "output_dir": folder / "app", "serve": False} | options
    run_label(model.bundle, folder / "studies", **options)
    return folder / "app" / "model" / model.bundle


def test_the_staged_bundle_has_the_models_classes_and_the_options(oct_model, tmp_path):
    model = oct_model.train_again(tmp_path / "model", label_map="1:4,2:7,3:7", class_names="Cyst,Sub RPE")
    staged = stage(model, tmp_path, samples=5, preset="paper")
    pred = read_json(staged / "configs" / "metadata.json")["network_data_format"]["outputs"]["pred"]
    assert (pred["channel_def"], pred["num_channels"]) == ({"0": "background", "4": "Cyst", "7": "Sub RPE"}, 3)
    inference = read_json(staged / "configs" / "inference.json")
    assert (inference["samples"], inference["skip_work"]) == (5, False) and "optimizer" not in inference


def test_starting_again_keeps_what_was_fine_tuned_and_another_model_loses_nothing(oct_model, tmp_path):
    models = stage(oct_model, tmp_path) / "models"
    oct_model.train_again(models, init_dir=models)
    tuned = (models / "model.pt").read_bytes()
    stage(oct_model, tmp_path)
    assert (models / "model.pt").read_bytes() == tuned
    stage(oct_model, tmp_path, model_dir=models)
    assert (models / "model.pt").read_bytes() == tuned

    other = oct_model.train_again(tmp_path / "other")
    stage(other, tmp_path)
    assert (models / "model.pt").read_bytes() == (other.folder / "model.pt").read_bytes()
    assert tuned in [path.read_bytes() for path in models.glob("previous/*/model.pt")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model_dir": "absent"}, "No trained model"),
        ({"host": "0.0.0.0"}, "Unknown option --host"),
        ({"port": 70000}, "--port is 70000"),
        ({"samples": "$1"}, "only plain values"),
        ({"serve": True}, "Use make label"),
    ],
)
def test_bad_options_stage_nothing(oct_model, tmp_path, options, cause):
    with pytest.raises(UqsegError, match=cause):
        stage(oct_model, tmp_path, **options)
    assert not (tmp_path / "app").exists()


def test_studies_that_would_not_be_listed_and_another_app_are_refused(oct_model, tmp_path):
    with pytest.raises(UqsegError, match="uqseg convert retouch_uq"):
        run_label(OCT, oct_model.one_scan.parent)
    with pytest.raises(UqsegError, match="is not a folder"):
        run_label(OCT, "http://127.0.0.1/dicom-web")
    (main,) = touch(tmp_path, "app/main.py")
    main.write_text("mine")
    with pytest.raises(UqsegError, match="did not stage"):
        stage(oct_model, tmp_path)
    assert main.read_text() == "mine"
