"""What is not labelled changes no weight and no score."""

from pathlib import Path

import numpy as np
import pytest
import torch

from bundles.costa_effens.scripts import TwoStageLoss
from bundles.retouch_uq.scripts import FluidLoss
from tests.helpers import OCT, Trained, read_json
from uqseg.data.classes import UNLABELLED
from uqseg.data.formats import read_scan, write_nifti
from uqseg.training.unlabelled import LabelledOnly


@pytest.mark.parametrize("loss", [FluidLoss("dice_ce"), FluidLoss("weighted_ce", [9, 1]), TwoStageLoss([1, 3], 10, 1)])
def test_the_loss_is_that_of_the_labelled_part_alone(loss):
    torch.manual_seed(0)
    logits, label = torch.randn(2, 2, 6, 8, requires_grad=True), torch.randint(2, (2, 1, 6, 8)).float()
    label[:, :, 4:] = UNLABELLED
    value = LabelledOnly(loss)(logits, label)
    torch.testing.assert_close(value, loss(logits[:, :, :4], label[:, :, :4]))
    (gradient,) = torch.autograd.grad(value, logits)
    assert gradient[:, :, :4].all() and not gradient[:, :, 4:].any()
    assert LabelledOnly(loss)(logits, label * 0 + UNLABELLED) == 0


def relabelled(model, folder, change, slices=""):
    """Four of the model's scans, with changed labels."""
    pattern = "RETOUCH*/*/reference.mhd" if model.bundle == OCT else "labelsTr/*/*"
    lines = ["image,label,split,annotated_slices"]
    for index, (path, split) in enumerate(
        zip(sorted(model.data.glob(pattern)), ["train", "train", "val", "test"], strict=False)
    ):
        label = read_scan(path)
        write_nifti(folder / f"{index}.nii.gz", change(label.voxels.astype(np.int16)), label.grid)
        image = str(path).replace("reference.mhd", "oct.mhd").replace("labelsTr", "imagesTr")
        lines.append(f"{image},{index}.nii.gz,{split},{slices}")
    (folder / "cases.csv").write_text("\n".join(lines))
    return Trained(model.bundle, folder / "cases.csv", None)


def test_slices_and_values_without_a_label(model, tmp_path):
    def fill(value):
        def change(label):
            label[:, :, 1::2] = value
            return label

        return change

    slices = " ".join(map(str, range(0, 4 if model.bundle == OCT else 18, 2)))

    def only_listed(label):
        label[:, :, 18:] = -1
        return fill(-1)(label)

    variants = {
        "zeros": (fill(0), slices, {}),
        "ones": (fill(1), slices, {}),
        "ignored": (only_listed, "", {"ignore_label": -1}),
    }
    weights, metrics = [], []
    for name, (change, listed, options) in variants.items():
        trained = relabelled(model, tmp_path / name, change, listed).train_again(tmp_path / name / "model", **options)
        weights.append(torch.load(trained.folder / "model.pt"))
        own = {} if model.bundle == OCT else {"prepare#known_kinds": []}
        out = trained.run("evaluate", trained.data, tmp_path / name / "out", **own)
        metrics.append(read_json(out / "metrics.json")["per_case"])
    torch.testing.assert_close(weights[1:], weights[:1] * 2, rtol=0, atol=0)
    assert metrics[0] == metrics[1] == metrics[2]


def test_a_partial_label_scores_as_the_labelled_slices_alone_would(oct_model, tmp_path):
    data = relabelled(oct_model, tmp_path, lambda label: label, "1-2").data
    out = oct_model.run("evaluate", data, tmp_path / "out", split="all", probabilities=True)
    for summary in map(read_json, out.glob("*/summary.json")):
        mask = read_scan(out / summary["case"] / "segmentation.nii.gz").voxels
        label = read_scan(Path(summary["image"]).with_name("reference.mhd")).voxels
        assert summary["labelled_share"] == 0.5
        for value, scores in enumerate(summary["metrics"]["classes"].values(), 1):
            found, true = mask[..., 1:3] == value, label[..., 1:3] == value
            assert scores["dice"] == (2 * (found & true).sum() / (found.sum() + true.sum()) if true.any() else None)


@pytest.mark.parametrize("label_map", ["2:1,3:1", {2: 1, 3: 1}])
def test_merged_values_train_as_one_class_and_evaluation_merges_them_too(oct_model, tmp_path, label_map):
    merged = oct_model.train_again(tmp_path / "model", label_map=label_map)
    assert read_json(merged.folder / "model.json")["classes"] == {"names": ["fluid"], "values": [1]}
    assert list(read_json(merged.run("evaluate", merged.data, tmp_path / "out") / "metrics.json")["classes"]) == [
        "fluid"
    ]
