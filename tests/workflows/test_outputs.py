import shutil

import nibabel as nib
import numpy as np
import pytest
import torch
from scipy.stats import entropy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import BRIEF, OCT, TINY, Trained, read_csv, read_json, save_picture, voxels
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError
from uqseg.files import sha256
from uqseg.workflows import run_workflow

CASE_FILES = {"segmentation.nii.gz", "uncertainty.nii.gz", "summary.json", "report.html"}


def test_training_leaves_a_model_its_splits_and_logs(model):
    record, splits = read_json(model.folder / "model.json"), read_json(model.folder / "splits.json")
    assert (record["format_version"], record["simulated"]) == (3, True)
    assert record["weights_sha256"] == sha256(model.folder / "model.pt")
    assert record["classes"]["names"] == (["IRF", "SRF", "PED"] if model.bundle == OCT else ["vessel"])
    assert list(splits) == ["train", "val", "calibration", "test"] and all(
        splits[name] for name in ("train", "val", "test")
    )
    assert splits["train"][0]["case"] not in (model.folder / "model.json").read_text()

    events = EventAccumulator(str(next((model.folder / "logs").iterdir()))).Reload()
    assert {"train/loss", "train/learning_rate", "val/dice"} <= set(events.Tags()["scalars"])
    assert "val/example_1" in events.Tags()["images"]
    first, *_, last = events.Scalars("train/loss")
    assert last.value < first.value


def test_evaluation_scores_the_saved_test_split_from_the_files_that_it_writes(model, tmp_path):
    model.run("evaluate", model.data, tmp_path)

    metrics, rows = read_json(tmp_path / "metrics.json"), read_csv(tmp_path / "cases.csv")
    assert set(metrics["per_case"]) == {entry["case"] for entry in read_json(model.folder / "splits.json")["test"]}
    scores = [float(row["uncertainty"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    dice = []
    for row in rows:
        assert {path.name for path in (tmp_path / row["case"]).glob("[!.]*")} == CASE_FILES
        label = row["image"].replace("oct.mhd", "reference.mhd").replace("imagesTs", "labelsTs")
        mask, reference = voxels(tmp_path / row["case"] / "segmentation.nii.gz"), read_scan(tmp_path / label).voxels
        pairs = [(mask == value, reference == value) for value in np.unique(reference)[1:]]
        dice += [np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])] if pairs else []
    assert metrics["dice"] == pytest.approx(np.mean(dice))
    assert metrics["dice"] > 0.02
    assert [row["case"] for row in read_csv(tmp_path / "metrics.csv")] == [row["case"] for row in rows]


def test_a_case_has_the_same_result_alone_as_in_a_batch(model, tmp_path):
    model.run("predict", model.data, tmp_path / "all", samples=2)
    scan = max(row["image"] for row in read_csv(tmp_path / "all" / "cases.csv"))
    (alone,) = model.run("predict", scan, tmp_path / "one", samples=2).glob("*/uncertainty.nii.gz")
    np.testing.assert_array_equal(voxels(alone), voxels(tmp_path / "all" / alone.parent.name / alone.name))


def test_more_maps_on_request_and_none_left_over_from_an_earlier_run(model, tmp_path):
    model.run("predict", model.one_scan, tmp_path, measures="variance,mutual_information", probabilities="true")
    (case,) = (path.parent for path in tmp_path.glob("*/summary.json"))
    probabilities, uncertainty = voxels(case / "probabilities.nii.gz"), voxels(case / "uncertainty.nii.gz")
    np.testing.assert_allclose(probabilities.sum(-1), 1, atol=1e-5)
    assert np.abs(entropy(probabilities, base=2, axis=-1) - uncertainty).mean() < 0.05  # They are resampled apart.
    assert 0 < voxels(case / "variance.nii.gz").max() <= 0.25
    assert (voxels(case / "mutual_information.nii.gz") <= uncertainty + 1e-5).all()

    model.run("predict", model.one_scan, tmp_path, probabilities="false")
    assert {path.name for path in case.glob("[!.]*")} == CASE_FILES


def b_scan_list(folder, names, value=1):
    """A binary data set of B-scans that bear no mark of simulation."""
    generator, lines = np.random.default_rng(0), ["image,label,patient"]
    for index, name in enumerate(names):
        mask = np.zeros((48, 80), np.uint8)
        mask[10:30, 5 * index : 5 * index + 30] = 1
        save_picture(folder / "images" / f"{name}.jpg", generator.integers(0, 99, mask.shape, np.uint8) + mask * 127)
        save_picture(folder / "labels" / f"{name}.png", mask * value)
        lines.append(f"images/{name}.jpg,labels/{name}.png,p{index // 2}")
    (folder / "list.csv").write_text("\n".join(lines))
    return folder / "list.csv"


def test_a_binary_case_list_needs_no_option_and_is_not_called_simulated(tmp_path):
    cases = b_scan_list(tmp_path, "abcdefghij", value=255)
    options = TINY[OCT] | {"epochs": 2, "steps_per_epoch": 30}
    run_workflow("train", OCT, cases, model_dir=tmp_path / "model", **options)
    out = Trained(OCT, cases, tmp_path / "model").run("evaluate", cases, tmp_path / "out")

    metrics = read_json(out / "metrics.json")
    assert (list(metrics["classes"]), metrics["cases"], metrics["simulated"]) == (["fluid"], 2, False)
    assert metrics["dice"] > 0.8
    assert "simulated" not in (out / "index.html").read_text()


def test_a_simulated_model_says_so_on_every_output_for_other_scans_too(oct_model, tmp_path):
    out = oct_model.run("evaluate", b_scan_list(tmp_path, "ab"), tmp_path / "out", probabilities=True)
    files = [path for path in out.rglob("[!.]*") if path.is_file()]
    assert len(files) == 4 + 2 * 5
    for path in files:
        text = str(nib.load(path).header["descrip"]) if path.suffix == ".gz" else path.read_text()
        assert ('"trained_on": "simulated"' if path.suffix == ".json" else "simulated") in text, path
    assert read_json(out / "a" / "summary.json")["scan_simulated"] is False


def test_users_text_stays_text(oct_model, tmp_path):
    name, folder = "=1+<img src=x> #$@% é", tmp_path / "$a #1 @b"
    b_scan_list(folder, [name])
    out = oct_model.run("predict", folder / "images", folder / "%out")
    assert read_csv(out / "cases.csv")[0]["case"] == "'" + name
    for page in (out / "index.html", out / name / "report.html"):
        assert "&lt;img src=x&gt;" in page.read_text() and "<img src=x>" not in page.read_text()
    assert "./%3D1%2B%3Cimg%20src%3Dx%3E%20%23%24%40%25%20%C3%A9/report.html" in (out / "index.html").read_text()


def test_a_bad_scan_is_recorded_loses_its_old_result_and_the_others_finish(oct_model, tmp_path):
    b_scan_list(tmp_path, "abc")
    out = oct_model.run("predict", tmp_path / "images", tmp_path / "out")
    (tmp_path / "images" / "a.jpg").write_text("broken")

    with pytest.raises(UqsegError, match=r"a\.jpg.*1 of 3 cases failed"):
        oct_model.run("predict", tmp_path / "images", out)

    rows = {row["case"]: row for row in read_csv(out / "cases.csv")}
    assert {name: row["status"] for name, row in rows.items()} == {"a": "failed", "b": "ok", "c": "ok"}
    assert "Cannot read" in rows["a"]["error"] and "Cannot read" in (out / "index.html").read_text()
    assert not list((out / "a").iterdir())


def test_a_monai_user_s_own_data_list_works(oct_model, tmp_path):
    b_scan_list(tmp_path, "ab")
    data = [{"image": str(tmp_path / "images" / "b.jpg")}]
    out = oct_model.run("predict", tmp_path, tmp_path / "out", **{"dataset#data": data})
    assert [(row["case"], row["status"]) for row in read_csv(out / "cases.csv")] == [("b", "ok")]


def test_results_never_replace_a_case_list(oct_model, tmp_path):
    cases = b_scan_list(tmp_path, "ab").rename(tmp_path / "cases.csv")
    before = cases.read_text()
    with pytest.raises(UqsegError, match=r"cases\.csv.*--output_dir"):
        oct_model.run("predict", cases, tmp_path)
    assert cases.read_text() == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="cuDNN's fastest kernels are not deterministic")
def test_training_repeats_with_its_seed_and_never_destroys_a_model(model, tmp_path):
    hashes = [sha256(model.train_again(tmp_path, seed=seed).folder / "model.pt") for seed in (0, 0, 1)]
    assert hashes[0] == hashes[1] != hashes[2]
    assert [sha256(path) for path in tmp_path.glob("previous/*/model.pt")] == hashes[:2]
    assert len(list(tmp_path.glob("previous/*/*.json"))) == 4


def test_a_diverging_run_stops_and_leaves_the_earlier_model(oct_model, tmp_path):
    shutil.copytree(oct_model.folder, tmp_path / "model")
    with pytest.raises(UqsegError, match="Lower --learning_rate"):
        oct_model.train_again(tmp_path / "model", learning_rate=1e30, steps_per_epoch=9)
    assert sha256(tmp_path / "model" / "model.pt") == sha256(oct_model.folder / "model.pt")


def test_the_paper_overlays_train_and_evaluate(model, tmp_path):
    small = {key: TINY[model.bundle][key] for key in ("widths", "image_size" if model.bundle == OCT else "patch_size")}
    options = small | BRIEF | {"preset": "paper", "batch_size": 2}
    run_workflow("train", model.bundle, model.data, model_dir=tmp_path / "model", **options)
    out = model.run("evaluate", model.data, tmp_path / "out", model_dir=tmp_path / "model", preset="paper", split="val")

    assert read_json(tmp_path / "model" / "splits.json")["calibration"] == []
    settings = read_json(out / "metrics.json")["settings"]
    assert model.bundle == OCT or (settings["whole_volume"] and settings["largest_component"])
