"""Which patients calibration takes, and how it is started."""

import re
import subprocess
import sys

import pytest
import yaml

from bundles.costa_effens import scripts as mra_scripts
from bundles.retouch_uq.scripts import retouch_cases, simulate
from tests.helpers import MRA, OCT, ROOT, read_json, save_nifti
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError
from uqseg.files import write_csv, write_json

WITH = {"calibrate": True, "calibrate_with": {"samples": 3}}


@pytest.fixture
def own(oct_model, tmp_path):
    return oct_model.copy(tmp_path / "model")


@pytest.fixture(scope="module")
def new_data(tmp_path_factory):
    simulate(folder := tmp_path_factory.mktemp("new") / "data", scans=6, seed=2, shape=(96, 96, 4), unlabelled=0)
    return folder


def rows_of(data, model=None, split=None):
    wanted = model and {entry["case"] for entry in read_json(model.folder / "splits.json")[split]}
    cases = [case for case in find_cases(data, retouch_cases) if case.label and (not model or case.name in wanted)]
    return [{"image": case.image, "label": case.label, "patient": case.patient} for case in cases]


def listed(folder, rows):
    write_csv(folder / "list.csv", rows)
    return folder / "list.csv"


def test_training_ends_by_calibrating_on_its_own_splits_and_says_what_is_lacking(model, tmp_path, capsys):
    trained = model.train_again(tmp_path / "model", **WITH)
    summary, patients = (
        trained.summary(tmp_path / "out"),
        read_json(trained.folder / "model.json")["provenance"]["patients"],
    )
    assert summary["calibration"]["patients"] == {
        "val": patients["val"],
        "calibration": patients["calibration"],
        "folds": 0,
    }
    assert all(i["low"] is None and i["patients_needed"] == 9 for i in summary["intervals"].values())
    assert "needs 9 calibration patients" in capsys.readouterr().out
    assert "TRAIN" not in (text := (trained.folder / "calibration.json").read_text()) and "SIM" not in text


def test_scans_of_a_kind_that_the_model_refuses_are_left_out(mra_model, tmp_path):
    model, rows = mra_model.copy(tmp_path / "model"), []
    record = read_json(model.folder / "model.json")
    write_json(model.folder / "model.json", record | {"scan_kinds": ["stripped"]})
    mra_scripts.simulate(tmp_path / "new", scans=3, seed=4, shape=(48, 56, 24), unlabelled=0)
    for image in sorted(tmp_path.glob("new/images*/*/*"), key=lambda path: path.name):  # The second has its skull.
        label = str(image).replace("imagesTr", "labelsTr")
        rows.append({"image": image, "label": label, "split": "calibration" if rows else "val"})
    assert model.calibrate(listed(tmp_path, rows))["patients"] == {"val": 1, "calibration": 1, "folds": 0}


def test_resuming_a_finished_model_calibrates_it_only_once(oct_model, tmp_path):
    path = oct_model.train_again(tmp_path).folder / "calibration.json"
    written = {oct_model.train_again(tmp_path, resume=True, **WITH) and path.stat().st_mtime_ns for _ in range(2)}
    assert len(written) == 1 and not (tmp_path / "previous").exists()


def test_a_calibration_scan_that_cannot_be_used_does_not_lose_the_model(oct_model, new_data, tmp_path, capsys):
    rows = [
        row | {"split": s} for row, s in zip(rows_of(new_data), ["train"] * 4 + ["val", "calibration"], strict=True)
    ]
    (tmp_path / "bad.nii").write_text("no label")
    rows[-1]["label"] = tmp_path / "bad.nii"
    trained = oct_model.train_again(tmp_path / "model", **WITH, dataset_dir=listed(tmp_path, rows))
    assert re.search("not calibrated: .*bad.nii", capsys.readouterr().out)
    assert not trained.summary(tmp_path / "out")["calibrated"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibrate_with": {"sampels": 3}}, "Did you mean --samples"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 2}, "only"),
    ],
)
def test_bad_options_are_refused_before_training(oct_model, tmp_path, options, message):
    with pytest.raises(UqsegError, match=message):
        oct_model.train_again(tmp_path / "model", **options)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("how", ["the scan", "another scan", "a namesake", "a copy in another format"])
def test_a_patient_that_training_or_selection_used_is_refused(own, new_data, tmp_path, split, how):
    used, others = rows_of(own.data, own, split)[0], rows_of(new_data)
    others = [row | {"patient": f"new{index}"} for index, row in enumerate(others)]
    rows = [] if how == "a namesake" else rows_of(own.data, own, "val")
    if how == "the scan":
        rows, intruder = [row for row in rows if row != used], used
    elif how == "a copy in another format":
        scan = read_scan(used["image"])
        image = save_nifti(tmp_path / "copy.nii", scan.voxels, scan.grid.affine)
        intruder = used | {"image": image, "patient": "someone"}
    else:
        intruder = others.pop() | {"patient": used["patient"]}
    with pytest.raises(UqsegError, match=r"other patients|is a copy of"):
        own.calibrate(listed(tmp_path, [*rows, *others[:2], intruder | {"split": "calibration"}]))
    assert not (own.folder / "calibration.json").exists()


def test_training_and_test_scans_alone_are_refused(own, tmp_path):
    with pytest.raises(UqsegError, match="all used for training or are kept for test"):
        own.calibrate(listed(tmp_path, rows_of(own.data, own, "train") + rows_of(own.data, own, "test")))


def test_new_patients_alone_are_shared_out_and_are_no_test_patients_afterwards(own, new_data, tmp_path):
    assert own.calibrate(new_data)["patients"] == {"val": 2, "calibration": 4, "folds": 0}
    assert own.calibrate(new_data, samples=2)["patients"] == {"val": 2, "calibration": 4, "folds": 0}
    with pytest.raises(UqsegError, match="No cases found in the test split"):
        own.run("evaluate", new_data, tmp_path / "out")
    assert read_json(own.run("evaluate", own.data, tmp_path / "out") / "metrics.json")["splits"] == {"test": 2}


@pytest.mark.parametrize(
    ("bundle", "training", "methods"),
    [
        (OCT, {"method": "ensemble", "members": 2}, ["baseline", "mc_dropout", "ensemble", "dropout_ensemble"]),
        (OCT, {"method": "loss_attenuation"}, ["loss_attenuation"]),
        (OCT, {"method": "error_prediction"}, ["error_prediction"]),
        (MRA, {"method": "ensemble", "members": 2}, ["baseline", "tta", "ensemble"]),
    ],
)
def test_every_method_is_calibrated_apart(request, tmp_path, bundle, training, methods):
    model = request.getfixturevalue("oct_model" if bundle == OCT else "mra_model").train_again(
        tmp_path / "m", **training
    )
    scalings = [model.calibrate(method=method, samples=2)["scaling"] for method in methods]
    for method, scaling in zip(methods, scalings, strict=True):
        summary = model.summary(tmp_path / "out", method=method, samples=2)
        assert summary["calibration"]["temperature"] == scaling["temperature"] and 0 <= summary["estimated_dice"] <= 1


def test_the_paper_preset_calibrates_for_itself_and_keeps_its_mask(model, tmp_path):
    options = {"preset": "paper", "samples": 2}
    own = {"train_groups": "", "n4": False} if model.bundle == MRA else {}
    trained = model.train_again(tmp_path / "model", **options, **own, calibrate=True)
    summaries = [trained.summary(tmp_path / str(use), **options, calibrated=use) for use in (True, False)]
    assert summaries[0]["calibration"]["mask_follows"] is False and summaries[0]["amounts"] == summaries[1]["amounts"]


def test_folds_hold_each_training_patient_out_once_and_are_kept(model, tmp_path):
    trained = model.train_again(tmp_path / "model", preset="small", weight_decay=0.123)
    trained.calibrate(folds=2)
    everyone = {entry["case"] for entry in read_json(trained.folder / "splits.json")["train"]}
    folds = sorted(trained.folder.glob("folds/*/*"))
    first, second = ({entry["case"] for entry in read_json(fold / "splits.json")["train"]} for fold in folds)
    assert first | second == everyone and not first & second
    assert read_json(folds[0] / "model.json")["provenance"]["settings"]["weight_decay"] == 0.123

    written = (folds[0] / "model.pt").stat().st_mtime_ns
    assert trained.calibrate(folds=2, samples=2)["patients"]["folds"] == len(everyone)
    assert (folds[0] / "model.pt").stat().st_mtime_ns == written
    summary = trained.summary(tmp_path / "out", level=0.85)
    assert all(i["approximate"] and not i["guaranteed"] and i["low"] is not None for i in summary["intervals"].values())


def test_folds_must_be_trained_as_the_model_was(oct_model, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"augmentation": [], "patch_margin": 0}))
    trained = oct_model.train_again(tmp_path / "model", preset=str(tmp_path / "mine.yaml"))
    with pytest.raises(UqsegError, match=r"differ from the model in augmentation.*--preset"):
        trained.calibrate(folds=2)
    assert trained.calibrate(folds=2, preset=str(tmp_path / "mine.yaml"))["patients"]["folds"]


def test_folds_need_the_training_scans_and_enough_patients(own, tmp_path):
    with pytest.raises(UqsegError, match="the data lack its TRAIN"):
        own.calibrate(listed(tmp_path, rows_of(own.data, own, "val")), folds=2)
    with pytest.raises(UqsegError, match="can be held out"):
        own.calibrate(folds=50)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("options", "seed", "$1 + 1"),
        ("options", "logging_file", "x.conf"),
        ("hashes", "loss", "$1"),
        ("options", "_x_", 1),
    ],
)
def test_folds_take_nothing_but_options_values_from_a_record(own, part, key, value):
    record = read_json(own.folder / "model.json")
    record["provenance"]["recipe"][part][key] = value
    write_json(own.folder / "model.json", record)
    with pytest.raises(UqsegError, match=r"config syntax|Unknown option"):
        own.calibrate(folds=2)


def test_monais_command_calibrates(own, tmp_path):
    files = [str(ROOT / "bundles" / OCT / "configs" / f"{name}.yaml") for name in ("inference", "calibrate")]
    words = ["--config_file", str(files), "--dataset_dir", own.data, "--model_dir", own.folder, "--samples", "3"]
    subprocess.run([sys.executable, "-m", "monai.bundle", "run", "calibration", *words], check=True, cwd=tmp_path)
    assert own.summary(tmp_path / "out")["calibrated"]
