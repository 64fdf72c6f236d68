"""`uqseg evaluate`, against other libraries' scores of the files that it writes."""

import shutil

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.morphology import skeletonize
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from tests.helpers import OCT, read_csv, read_json, save_picture, voxels
from uqseg.bundles import activate, find_bundle
from uqseg.data.discovery import find_cases
from uqseg.data.formats import read_scan


@pytest.fixture(scope="module", params=["oct_model", "mra_model"])
def run(request, tmp_path_factory):
    model = request.getfixturevalue(request.param)
    out = model.run("evaluate", model.data, tmp_path_factory.mktemp("out"), split="all", probabilities=True, band=2)
    scripts = activate(find_bundle(model.bundle))
    cases = find_cases(model.data, scripts.retouch_cases if model.bundle == OCT else scripts.costa_cases)
    labels = {case.name: read_scan(case.label).voxels for case in cases if case.label}
    return model, out, labels, read_json(out / "metrics.json")


def test_each_cases_figures_match_those_of_its_files(run):
    model, out, labels, metrics = run
    for name in sorted(labels)[:3]:
        label, scores = labels[name], metrics["per_case"][name]
        mask, entropy, probabilities = (
            voxels(out / name / f"{file}.nii.gz") for file in ("segmentation", "uncertainty", "probabilities")
        )
        band = ndimage.binary_dilation(mask | label, np.ones((5, 5, 1 if model.bundle == OCT else 5)))
        wrong, found = (mask != label)[band], scores["error_detection"]["entropy"]

        assert found["auroc"] == pytest.approx(roc_auc_score(wrong, entropy[band]))
        assert found["average_precision"] == pytest.approx(average_precision_score(wrong, entropy[band]))
        classes = np.arange(probabilities.shape[-1])
        nll = log_loss(label[band], probabilities[band], labels=classes)
        assert scores["calibration"]["band"]["nll"] == pytest.approx(nll, rel=1e-3)
        brier = np.square(probabilities - (label[..., None] == classes)).sum(-1).mean()
        assert scores["calibration"]["whole"]["brier"] == pytest.approx(brier, rel=1e-4)
        measures = read_json(out / name / "summary.json")["uncertainty"]["measures"]
        top = np.sort(entropy, axis=None)[-int(np.ceil(entropy.size / 100)) :]
        assert measures["entropy_top_percent"] == pytest.approx(top.mean(), rel=1e-5)
        if model.bundle != OCT:
            precision, sensitivity = label[skeletonize(mask > 0)].mean(), mask[skeletonize(label > 0)].mean()
            assert scores["classes"]["vessel"]["cldice"] == pytest.approx(stats.hmean([precision, sensitivity]))


def test_pooled_figures_match_those_of_the_files(run):
    _, out, labels, metrics = run
    wrong = np.concatenate([(voxels(out / name / "segmentation.nii.gz") != labels[name]).ravel() for name in labels])
    bins = np.concatenate([voxels(out / name / "uncertainty.nii.gz").ravel() for name in labels]).astype(float)
    bins = np.ceil(bins * 200 - 1e-4).clip(1)
    used, inverse, counts = np.unique(bins, return_inverse=True, return_counts=True)
    pearson = stats.pearsonr(used, np.bincount(inverse, wrong) / counts)[0]
    assert metrics["error_rate_correlation"]["entropy"]["pearson"] == pytest.approx(pearson, abs=1e-3)

    rows = sorted((row for row in read_csv(out / "metrics.csv") if row["dice"]), key=lambda r: float(r["uncertainty"]))
    risks = np.array([1 - float(row["dice"]) for row in rows])
    ranking = {name: figures["aurc"] for name, figures in metrics["case_ranking"].items()}
    assert ranking["pairwise_dice"] == pytest.approx((risks.cumsum() / np.arange(1, len(risks) + 1)).mean())
    assert ranking["random"] == pytest.approx(risks.mean())
    assert ranking["oracle"] == min(ranking.values())

    for channel, figures in enumerate(metrics["classes"].values(), 1):
        present = [(labels[name] == channel).any() for name in labels]
        highest = [voxels(out / name / "probabilities.nii.gz")[..., channel].max() for name in labels]
        assert figures["detection_auc"] == (None if all(present) else pytest.approx(roc_auc_score(present, highest)))


def test_groups_that_training_never_saw_are_out_of_distribution(mra_model, tmp_path):
    model = mra_model.train_again(tmp_path / "model", train_groups="IXI-Guys,IXI-HH")
    out = model.run(
        "evaluate", model.data, tmp_path / "out", split="all", samples=2, measures="variance", skull="stripped"
    )
    rows = read_csv(out / "metrics.csv")
    unseen = [row["group"] not in read_json(model.folder / "model.json")["provenance"]["groups"] for row in rows]
    expected = roc_auc_score(unseen, [float(row["uncertainty_variance_mean"]) for row in rows])
    metrics = read_json(out / "metrics.json")
    assert metrics["out_of_distribution"]["variance_mean"]["auroc"] == pytest.approx(expected)
    # The first threshold leaves every voxel in.
    curves, vessel = metrics["variance_thresholds"], metrics["classes"]["vessel"]
    assert [curves["left_out"]["cldice"][0], curves["corrected"]["dice"][0]] == pytest.approx(
        [vessel["cldice"], vessel["dice"]]
    )


@pytest.mark.parametrize("labelled", [0, 1])
def test_an_empty_mask_is_scored_with_or_without_a_label(oct_model, tmp_path, labelled):
    folder = shutil.copytree(oct_model.folder, tmp_path / "model")
    label = np.zeros((40, 50), np.uint8)
    label[10:20, 10:20] = labelled
    save_picture(
        tmp_path / "data" / "images" / "a.png", np.random.default_rng(0).integers(99, size=(40, 50), dtype="u1")
    )
    save_picture(tmp_path / "data" / "labels" / "a.png", label)
    nothing = "$lambda data: {**data, 'pred': 0 * data['pred']}"
    overlay = tmp_path / "empty.yaml"
    overlay.write_text(
        f"""postprocessing#transforms:
  - {{_target_: uqseg.results.postprocess.ToScanGridd}}
  - "{nothing}"
  - {{_target_: uqseg.results.postprocess.Measured, classes: $@model.classes}}
  - {{_target_: uqseg.evaluation.transform.Evaluated, classes: $@model.classes, band: 2, sliced: true}}"""
    )

    out = oct_model.run("evaluate", tmp_path / "data", tmp_path / "out", model_dir=folder, preset=str(overlay))

    metrics = read_json(out / "metrics.json")
    fluid = metrics["classes"]["IRF"]
    assert (metrics["dice"], fluid["hd95"]) == (0 if labelled else None, None)
    assert (fluid["cases_missed"], fluid["volume_difference"]) == (labelled, 100 * labelled)
    assert metrics["error_detection"].get("boundary_distance", {}).get("auroc") == (0.5 if labelled else None)
