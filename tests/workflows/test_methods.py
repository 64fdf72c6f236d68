"""Each method from training to its files."""

import shutil

import numpy as np
import pytest
import torch

from tests.helpers import MRA, OCT, Trained, read_json, voxels
from uqseg.errors import UqsegError
from uqseg.workflows import run_workflow


def one_case(out):
    return next(out.glob("*/summary.json")).parent


@pytest.mark.parametrize(
    ("method", "name"), [("loss_attenuation", "logit_variance"), ("error_prediction", "error_probability")]
)
def test_a_learned_map_is_written_and_another_method_removes_it(oct_model, tmp_path, method, name):
    model = oct_model.train_again(tmp_path / "model", method=method)
    case = one_case(model.run("predict", model.one_scan, tmp_path / "out"))
    learned, mask = voxels(case / f"{name}.nii.gz"), voxels(case / "segmentation.nii.gz")
    assert learned.shape == mask.shape and 0 <= learned.min() < learned.max()
    assert read_json(case / "summary.json")["uncertainty"]["score_measure"] == "1 - expected Dice"
    assert f"{name.replace('_', ' ').capitalize()}, up to" in (case / "report.html").read_text()

    model.run("predict", model.one_scan, tmp_path / "out", method="baseline")
    np.testing.assert_array_equal(voxels(case / "segmentation.nii.gz"), mask)
    assert not (case / f"{name}.nii.gz").exists()


def test_an_added_error_head_leaves_the_network_and_its_splits_as_they_were(oct_model, tmp_path):
    options = {"method": "error_prediction", "base_dir": oct_model.folder, "epochs": 2, "steps_per_epoch": 3}
    sizes = {"patch_size": [32, 32], "batch_size": 4}
    run_workflow("train", OCT, oct_model.data, model_dir=tmp_path, seed=7, test_share=0.5, **options, **sizes)

    before, after = (torch.load(folder / "model.pt") for folder in (oct_model.folder, tmp_path))
    assert after.pop("uncertainty_head.bias") != -3
    del after["uncertainty_head.weight"]
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert read_json(tmp_path / "splits.json") == read_json(oct_model.folder / "splits.json")
    assert read_json(tmp_path / "model.json")["preprocessing"]["size"] == [64, 64]


def test_an_error_head_is_refused_without_the_networks_training_scans(oct_model, tmp_path):
    name = read_json(oct_model.folder / "splits.json")["train"][0]["case"]
    data = shutil.copytree(oct_model.data, tmp_path / "data", ignore=lambda *_: [name])
    with pytest.raises(UqsegError, match=f"The data lack {name}"):
        Trained(OCT, data, tmp_path).train_again(tmp_path, method="error_prediction", base_dir=oct_model.folder)


@pytest.mark.parametrize(
    ("fixture", "method", "option"),
    [
        ("oct_model", "ensemble", "--method ensemble --members 2"),
        ("oct_model", "dropout_ensemble", "--method dropout_ensemble --members 2"),
        ("oct_model", "loss_attenuation", "--method loss_attenuation"),
        ("oct_model", "error_prediction", "--method error_prediction; with --base_dir"),
        ("mra_model", "tta", "--method tta"),
        ("mra_model", "ensemble", "--method ensemble"),
        ("mra_model", "baseline", "--method baseline"),
    ],
)
def test_a_method_that_the_weights_cannot_serve_names_the_training_option(request, tmp_path, fixture, method, option):
    model = request.getfixturevalue(fixture)
    with pytest.raises(UqsegError, match=f"Train with {option}"):
        model.run("predict", model.one_scan, tmp_path / "out", method=method)
    assert not (tmp_path / "out").exists()


def test_correction_sets_uncertain_vessel_voxels_to_background(mra_model, tmp_path):
    options = {"smallest_island": 0}
    plain = one_case(mra_model.run("predict", mra_model.one_scan, tmp_path / "plain", measures="variance", **options))
    mask, variance = voxels(plain / "segmentation.nii.gz"), voxels(plain / "variance.nii.gz")
    threshold = float(np.median(variance[mask > 0]))
    out = mra_model.run("predict", mra_model.one_scan, tmp_path / "less", variance_threshold=threshold, **options)
    corrected = voxels(one_case(out) / "segmentation.nii.gz")
    np.testing.assert_array_equal(corrected, mask * (variance <= threshold))
    assert 0 < corrected.sum() < mask.sum()
    with pytest.raises(UqsegError, match="needs several samples"):
        mra_model.run("predict", mra_model.one_scan, tmp_path / "one", variance_threshold=threshold, samples=1)


def test_a_monai_network_trains_as_a_backbone_and_opens_again(mra_model, tmp_path):
    arguments = {"blocks_down": [1, 1], "blocks_up": [1]}
    model = mra_model.train_again(tmp_path / "model", backbone="SegResNet", backbone_arguments=arguments, stages=1)
    case = one_case(model.run("predict", model.one_scan, tmp_path / "out", measures="variance"))
    assert voxels(case / "variance.nii.gz").max() > 0
    assert read_json(model.folder / "model.json")["provenance"]["settings"]["stage_two_epoch"] == 0


@pytest.mark.parametrize(
    ("bundle", "options", "parameters"),
    [
        (OCT, {"image_size": [64, 64], "method": "baseline"}, 31_036_676),
        (MRA, {"backbone": "unet"}, 5_820_774),
        (MRA, {"backbone": "deepvesselnet"}, 139_848),
        (MRA, {"backbone": "half_unet"}, 67_726_086),
    ],
)
def test_the_paper_overlays_train_and_predict_at_the_published_network_size(
    request, tmp_path, bundle, options, parameters
):
    data = request.getfixturevalue("oct_model" if bundle == OCT else "mra_model")
    options = options | {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2}
    if bundle == MRA:
        options |= {"patch_size": [32, 32, 32], "val_samples": 1, "n4": False}
    run_workflow("train", bundle, data.data, preset="paper", model_dir=tmp_path / "model", **options)
    out = data.run("predict", data.one_scan, tmp_path / "out", preset="paper", model_dir=tmp_path / "model", samples=2)

    saved = torch.load(tmp_path / "model" / "model.pt")
    assert sum(value.numel() for name, value in saved.items() if name.endswith(("weight", "bias"))) == parameters
    assert np.isfinite(voxels(one_case(out) / "uncertainty.nii.gz")).all()
    shutil.rmtree(tmp_path / "model")
