"""The real server, over HTTP. `make test-label` runs these."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from bundles.costa_effens import scripts as mra_scripts
from bundles.retouch_uq import scripts as oct_scripts
from tests.helpers import OCT, Trained, read_json, voxels
from tests.label.server import our_app, stock_app
from uqseg.data.formats import read_scan
from uqseg.workflows import run_workflow

pytestmark = pytest.mark.label


def new_studies(model, folder):
    """Four new scans, converted, with their labels held back and the command line's results for the originals."""
    scripts, shape = (oct_scripts, (96, 96, 4)) if model.bundle == OCT else (mra_scripts, (48, 56, 24))
    scripts.simulate(folder / "raw", scans=4, seed=7, shape=shape, unlabelled=0)
    run_workflow("convert", model.bundle, folder / "raw", output_dir=folder / "studies")
    truth = (folder / "studies" / "labels" / "final").rename(folder / "truth")
    out = model.run("predict", folder / "raw", folder / "out")
    return folder / "studies", {path.name.removesuffix(".nii.gz"): path for path in sorted(truth.iterdir())}, out


def assert_same_image(path, expected):
    ours, theirs = read_scan(path), read_scan(expected)
    np.testing.assert_array_equal(ours.voxels, theirs.voxels)
    np.testing.assert_allclose(ours.grid.affine, theirs.grid.affine, atol=1e-4)


def test_our_app_goes_through_infer_score_next_submit_train_and_infer(calibrated, tmp_path):
    name, before = calibrated.bundle, (calibrated.folder / "model.pt").read_bytes()
    studies, truth, out = new_studies(calibrated, tmp_path)
    expected = {scan: read_json(out / scan / "summary.json") for scan in truth}
    ranked = sorted(truth, key=lambda scan: -expected[scan]["uncertainty"]["score"])
    first, classes = ranked[0], expected[ranked[0]]["label_values"]
    (studies / "broken.nii.gz").write_bytes(b"no scan")
    staged = Trained(name, calibrated.data, tmp_path / "app" / "model" / name / "models")
    with our_app(calibrated.bundle, calibrated.folder, studies, tmp_path, samples=3) as server:
        info = server.ask("GET", "/info/").json()
        assert info["models"][name]["labels"] == classes and info["labels"] == list(classes)

        mask, reply = server.infer(name, first)
        assert_same_image(mask, out / first / "segmentation.nii.gz")
        assert voxels(mask).any() and reply["summary"]["calibrated"]
        assert reply["summary"]["amounts"] == pytest.approx(expected[first]["amounts"])
        assert reply["summary"]["estimated_dice"] == pytest.approx(expected[first]["estimated_dice"], abs=1e-3)
        entropy, _ = server.infer(f"{name}_uncertainty", first)
        np.testing.assert_allclose(voxels(entropy), voxels(out / first / "uncertainty.nii.gz"), atol=1e-4)

        as_slicer = {"result_extension": ".nrrd", "result_dtype": "uint8"}
        assert_same_image(server.infer(name, first, **as_slicer)[0], mask)
        bands = read_scan(server.infer(f"{name}_uncertainty", first, **as_slicer)[0]).voxels
        np.testing.assert_array_equal(bands, np.digitize(voxels(entropy), np.float32([0.3, 0.6, 0.9])))
        assert len(np.unique(bands)) == 4

        upload = {"file": ("new.nii.gz", (studies / f"{first}.nii.gz").read_bytes())}
        uploaded = server.ask("POST", f"/infer/{name}?output=json", files=upload).json()
        assert uploaded["summary"]["amounts"] == reply["summary"]["amounts"]
        assert "damaged" in server.ask("POST", f"/infer/{name}?image=broken", 400).text
        assert "no such scan" in server.ask("POST", f"/infer/{name}?image=absent", 400).text
        assert "No label" in server.ask("POST", f"/train/{name}?run_sync=true", 400).text
        for headers in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
            server.ask("GET", "/datastore/", 403, headers=headers)
        server.ask("PUT", f"/model/{name}", 500, files={"file": ("model.pt", b"other weights")})

        assert [task["status"] for task in server.wait_for("scoring")] == ["DONE"]
        scores = server.scores(studies)
        assert "damaged" in scores.pop("broken")["error"]
        for scan, score in scores.items():
            assert score["score"] == pytest.approx(expected[scan]["uncertainty"]["score"], abs=1e-4)
        again = server.ask("POST", "/scoring/uncertainty?run_sync=true").json()
        assert again == {"scored": {}, "failed": {}, "skipped": 5}
        assert [server.ask("POST", "/activelearning/most_uncertain").json()["id"] for _ in ranked] == ranked
        assert len(server.wait_for("scoring")) == 1

        for scan in ranked[:3]:
            server.submit(scan, truth[scan])
        server.train(name, max_epochs=2, steps_per_epoch=5)
        record = read_json(staged.folder / "model.json")
        assert record["provenance"]["patients"] == {"train": 2, "val": 1, "calibration": 0, "test": 0}
        assert record["patch_size"] == read_json(calibrated.folder / "model.json")["patch_size"]
        (previous,) = (staged.folder / "previous").iterdir()
        assert (previous / "model.pt").read_bytes() == before == (calibrated.folder / "model.pt").read_bytes()
        assert (previous / "calibration.json").is_file() and not (staged.folder / "calibration.json").exists()

        mask, reply = server.infer(name, ranked[3])
        tuned = staged.run("predict", tmp_path / "raw", tmp_path / "tuned")
        assert_same_image(mask, tuned / ranked[3] / "segmentation.nii.gz")
        assert not reply["summary"]["calibrated"]
        assert reply["summary"]["settings"]["weights_sha256"] == record["weights_sha256"]
        assert [task["status"] for task in server.wait_for("scoring")] == ["DONE", "DONE"]
        assert server.scores(studies)[ranked[3]]["weights_sha256"] == record["weights_sha256"]
        assert server.ask("POST", "/activelearning/most_uncertain").json()["id"] == ranked[3]


def test_our_app_tunes_every_member_on_one_label_and_reads_a_viewers_segments_by_name(ensemble, tmp_path):
    name = ensemble.bundle
    studies, truth, _ = new_studies(ensemble, tmp_path)
    scan, label = max(truth.items(), key=lambda pair: len(np.unique(voxels(pair[1]))))
    names = ["uncertainty_high", *reversed(read_json(ensemble.folder / "model.json")["classes"]["names"])]
    segments = [{"name": name.lower(), "idx": index} for index, name in enumerate(names, 1)]
    image, values = sitk.ReadImage(label), voxels(label).T
    drawn = sitk.GetImageFromArray(np.where(values, len(names) + 1 - values, 0).astype(np.uint8))
    drawn.CopyInformation(image)
    models, brief = tmp_path / "app" / "model" / name / "models", {"max_epochs": 1, "steps_per_epoch": 4}

    def train(status, **request):
        return server.ask("POST", f"/train/{name}?run_sync=true", status, json=brief | request).text

    def class_voxels():
        return read_json(models / "model.json")["provenance"]["class_voxels"]

    with our_app(ensemble.bundle, ensemble.folder, studies, tmp_path, samples=3) as server:
        server.submit(scan, label)
        assert "--learning_rate" in train(400, learning_rate="$print(1)")
        assert "--learning_rate" in train(400, learning_rate=1e30)
        assert (models / "model.pt").read_bytes() == (ensemble.folder / "model.pt").read_bytes()
        train(200)
        before, after = (torch.load(folder / "model.pt") for folder in (ensemble.folder, models))
        assert before.keys() == after.keys()
        for member in ("members.0.", "members.1."):
            old, new = (
                torch.cat([v.flatten() for k, v in part.items() if k.startswith(member) and v.ndim > 1])
                for part in (before, after)
            )
            assert 0 < (new - old).norm() < 0.2 * old.norm()

        plain = class_voxels()
        sitk.WriteImage(drawn, tmp_path / "drawn.nrrd")
        server.submit(scan, tmp_path / "drawn.nrrd", label_info=segments)
        train(200)
        assert class_voxels() == plain and len(list((models / "previous").iterdir())) == 2
        for index, segment in enumerate(reversed(segments)):
            drawn.SetMetaData(f"Segment{index}_Name", segment["name"])
            drawn.SetMetaData(f"Segment{index}_LabelValue", str(segment["idx"]))
        sitk.WriteImage(drawn, tmp_path / "drawn.seg.nrrd")
        server.submit(scan, tmp_path / "drawn.seg.nrrd", label_info=[{"name": name} for name in reversed(names)])
        train(200)
        assert class_voxels() == plain
        drawn[0, 0, 0] = 1
        sitk.WriteImage(drawn, tmp_path / "drawn.nrrd")
        server.submit(scan, tmp_path / "drawn.nrrd", label_info=segments)
        assert "has the segment uncertainty_high" in train(400)


def test_the_stock_app_infers_and_trains(calibrated, tmp_path):
    name = calibrated.bundle
    studies, truth, out = new_studies(calibrated, tmp_path)
    first = min(truth)
    expected = read_json(out / first / "summary.json")
    staged = Trained(name, calibrated.data, tmp_path / "stock" / "model" / name / "models")
    with stock_app(calibrated.bundle, calibrated.folder, studies, tmp_path, samples=3) as server:
        for _ in range(2):  # The first request builds the parts, in an order of its own.
            mask, reply = server.infer(name, first)
            assert_same_image(mask, out / first / "segmentation.nii.gz")
            distance = reply["summary"]["out_of_distribution"]["score"]
            assert distance == pytest.approx(expected["out_of_distribution"]["score"], rel=1e-2)
        assert reply["label_names"] == {name.lower(): value for name, value in expected["label_values"].items()}

        for scan, label in truth.items():
            server.submit(scan, label)
        server.train(name, max_epochs=1)
        assert len(list((staged.folder / "previous").iterdir())) == 1
        mask, reply = server.infer(name, first)
        tuned = staged.run("predict", tmp_path / "raw", tmp_path / "tuned")
        assert_same_image(mask, tuned / first / "segmentation.nii.gz")
        assert not reply["summary"]["calibrated"] and "weights" in json.dumps(reply["summary"]["calibration"])

        torch.save(dict(list(torch.load(staged.folder / "model.pt").items())[1:]), staged.folder / "model.pt")
        server.ask("POST", f"/infer/{name}?image={first}", 500)


def test_the_stock_app_keeps_an_ensemble_whole(ensemble, tmp_path):
    studies, truth, _ = new_studies(ensemble, tmp_path)
    staged = Trained(ensemble.bundle, ensemble.data, tmp_path / "stock" / "model" / ensemble.bundle / "models")
    with stock_app(ensemble.bundle, ensemble.folder, studies, tmp_path, samples=3) as server:
        for scan, label in truth.items():
            server.submit(scan, label)
        server.ask("POST", f"/train/{ensemble.bundle}?run_sync=true", json={"max_epochs": 1})
        record = read_json(staged.folder / "model.json")
        assert record["members"] == 2 and "init_sha256" in record["provenance"]["settings"]
        tuned = staged.run("predict", tmp_path / "raw", tmp_path / "tuned")
        assert_same_image(server.infer(ensemble.bundle, scan)[0], tuned / scan / "segmentation.nii.gz")
