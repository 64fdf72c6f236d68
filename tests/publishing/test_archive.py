import json
import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import monai.bundle
import pytest
import torch
import yaml

from tests.helpers import MRA, OCT, ROOT, read_json
from uqseg import __version__
from uqseg.errors import UqsegError, user_error
from uqseg.files import sha256
from uqseg.publishing.archive import run_zoo
from uqseg.workflows import run_workflow

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def unzipped(model, folder, **options):
    run_zoo(model.bundle, model_dir=model.folder, output_dir=folder / "dist", **options)
    shutil.unpack_archive(folder / "dist" / f"{model.bundle}_v{__version__}.zip", folder / "zoo")
    return folder / "zoo" / model.bundle


def test_it_is_whole_and_names_no_case_or_path(calibrated, tmp_path):
    root = unzipped(calibrated, tmp_path, samples=3, url="https://example.org/mine/")
    files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
    assert {"LICENSE", "docs/data_license.txt", "configs/train.json", "uqseg/results/templates/case.html"} <= set(files)
    assert {name for name in files if name.startswith("models")} == {
        f"models/{name}" for name in ("model.pt", "model.json", "calibration.json")
    }
    assert not [name for name in files if name.endswith((".yaml", ".pyc", ".gz"))]
    entries = [entry for split in read_json(calibrated.folder / "splits.json").values() for entry in split]
    private = {entry[key] for entry in entries for key in ("case", "patient", "sha256")} - {""}
    private |= {str(ROOT), str(tmp_path.parent)}
    for name, path in files.items():
        # The code has RETOUCH's way of naming its volumes as an example.
        content = path.read_bytes().replace(b"TRAIN001", b"" if name.endswith(".py") else b"TRAIN001")
        assert not [word for word in private if word.encode() in content], name

    weights = {"path": "models/model.pt", "url": "https://example.org/mine/model.pt", "hash_type": "sha256"}
    listed = yaml.safe_load(files["large_files.yml"].read_text())["large_files"]
    assert listed == [weights | {"hash_val": sha256(calibrated.folder / "model.pt")}]
    card, facts = files["docs/README.md"].read_text(), read_json(calibrated.folder / "model.json")["provenance"]
    for text in (f"{facts['val_dice']:.3f}", f"{facts['patients']['train']} train", facts["groups"][0], "PYTHONPATH"):
        assert text in card
    assert "trained on simulated data" in card and "Results are calibrated" in card
    assert "Results are not calibrated" in (unzipped(calibrated, tmp_path) / "docs" / "README.md").read_text()


def assert_monai_takes(model, folder, monkeypatch):
    root = unzipped(model, folder)
    with pytest.raises(RuntimeError) as refusal, monkeypatch.context() as alone:
        alone.setattr(sys, "path", [entry for entry in sys.path if "zoo" not in entry])
        monai.bundle.load(model.bundle, bundle_dir=root.parent)
    assert "PYTHONPATH" in str(user_error(refusal.value))
    monkeypatch.syspath_prepend(root)
    weights, meta = torch.load(model.folder / "model.pt"), str(root / "configs" / "metadata.json")
    for name, kind in (("train", "train"), ("inference", "infer")):
        config = str(root / "configs" / f"{name}.json")
        assert monai.bundle.create_workflow(config_file=config, workflow_type=kind).check_properties() == []
        monai.bundle.verify_net_in_out("network_def", meta, config, device="cpu")
        network = monai.bundle.load(model.bundle, bundle_dir=root.parent, workflow_type=name, device="cpu")
        torch.testing.assert_close(dict(network.state_dict()), weights, rtol=0, atol=0)
    assert {path.name for path in (root / "models").iterdir()} == {"model.pt", "model.json"}


def test_monais_tools_take_both_bundles_in_one_process_without_data(oct_model, mra_model, tmp_path, monkeypatch):
    for model in (oct_model, mra_model):
        assert_monai_takes(model, tmp_path, monkeypatch)


def test_monais_tools_take_an_ensemble_whole(ensemble, tmp_path, monkeypatch):
    assert_monai_takes(ensemble, tmp_path, monkeypatch)


@pytest.mark.skipif("UQSEG_REAL_DATA" not in os.environ, reason="UQSEG_REAL_DATA is not set")
def test_its_metadata_fits_the_zoos_schema(model, tmp_path):
    schema = shutil.copy(os.path.join(os.environ["UQSEG_REAL_DATA"], "zoo_meta_schema.json"), tmp_path)  # noqa: PTH118
    metadata = unzipped(model, tmp_path) / "configs" / "metadata.json"
    monai.bundle.verify_metadata(str(metadata), schema)
    metadata.write_text(json.dumps(read_json(metadata) | {"authors": 1}))
    with pytest.raises(ValueError, match="against schema"):
        monai.bundle.verify_metadata(str(metadata), schema)


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "saved_models").glob("v*/*")), ids=lambda path: path.name)
def test_every_released_model_is_staged(folder, tmp_path):
    record = read_json(folder / "model.json")
    run_zoo(record["bundle"], model_dir=folder, output_dir=tmp_path)
    card = (tmp_path / record["bundle"] / "docs" / "README.md").read_text()
    assert record["weights_sha256"] in card and f"{record['provenance']['val_dice']:.3f}" in card


def test_a_users_words_stay_text_in_the_card(oct_model, tmp_path):
    model = oct_model.train_again(tmp_path / "model", class_names="<b>x|y,[z](w),a_b")
    assert r"\<b\>x\|y (1), \[z\](w) (2), a_b (3)" in (unzipped(model, tmp_path) / "docs" / "README.md").read_text()


def test_it_refuses_missing_and_damaged_weights(oct_model, tmp_path):
    with pytest.raises(UqsegError, match="No trained model"):
        run_zoo(OCT, model_dir=tmp_path, output_dir=tmp_path / "dist")
    with pytest.raises(UqsegError, match="holds a retouch_uq model"):
        run_zoo(MRA, model_dir=oct_model.folder, output_dir=tmp_path / "dist")
    (oct_model.copy(tmp_path / "model").folder / "model.pt").write_bytes(b"cut")
    with pytest.raises(UqsegError, match="cut short"):
        run_zoo(OCT, model_dir=tmp_path / "model", output_dir=tmp_path / "dist")
    metadata = shutil.copytree(ROOT / "bundles" / OCT, tmp_path / "old") / "configs" / "metadata.json"
    metadata.write_text(metadata.read_text().replace("uqseg_version", "other"))
    with pytest.raises(UqsegError, match="cannot be staged"):
        run_zoo(str(tmp_path / "old"), model_dir=oct_model.folder, output_dir=tmp_path / "dist")
    assert not (tmp_path / "dist").exists()


def test_staging_again_gives_the_same_archive_and_deletes_no_work(oct_model, tmp_path):
    run_zoo(OCT, model_dir=oct_model.folder, output_dir=tmp_path)
    (archive,) = tmp_path.glob("*.zip")
    first = archive.read_bytes()
    run_zoo(OCT, model_dir=oct_model.folder, output_dir=tmp_path)
    assert archive.read_bytes() == first and {name.split("/")[0] for name in ZipFile(archive).namelist()} == {OCT}
    (card := tmp_path / OCT / "docs" / "README.md").write_text("with my name")
    for folder in (tmp_path, shutil.copytree(ROOT / "bundles", tmp_path / "bundles")):
        with pytest.raises(UqsegError, match="would delete"):
            run_zoo(OCT, model_dir=oct_model.folder, output_dir=folder)
    assert card.read_text() == "with my name"


def test_a_uqseg_of_another_release_is_refused_by_name(model, tmp_path):
    root = unzipped(model, tmp_path)
    shutil.rmtree(root / "uqseg")
    metadata = root / "configs" / "metadata.json"
    metadata.write_text(json.dumps(read_json(metadata) | {"uqseg_version": "7.1.0"}))
    cause = f"needs uqseg 7.1.0, but uqseg {__version__} is loaded"
    for _ in range(2):
        with pytest.raises(UqsegError, match=cause):
            run_workflow("predict", str(root), model.one_scan, model_dir=root / "models")
    command = ["monai.bundle", "run", "--config_file", root / "configs" / "inference.json", "--dataset_dir", "."]
    result = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert result.returncode == 1 and cause in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
