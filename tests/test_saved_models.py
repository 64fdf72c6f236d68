"""Models and checkpoints of a released version must keep opening. Add a folder for each format; never change one.

They are tiny, and were trained for a few steps on simulated scans. `expected.json` holds what each gave when saved.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from bundles.costa_effens.scripts import PrepareAngiogram, VesselEnsemble
from bundles.retouch_uq.scripts import PrepareBScans, UNet
from tests.helpers import MRA, OCT, read_json
from uqseg.console import log
from uqseg.model import FORMAT_VERSION, open_model
from uqseg.network import members_of
from uqseg.workflows import run_workflow

SAVED = Path(__file__).parent / "saved_models"


def responses(folder):
    """Some outputs for a fixed image, from every member, head and sub-model."""
    model = open_model(folder, read_json(folder / "model.json")["bundle"])
    prepare, kind = (PrepareBScans, UNet) if model.bundle == OCT else (PrepareAngiogram, VesselEnsemble)
    assert prepare(**model.preprocessing).settings == model.preprocessing
    image, outputs = torch.arange(512.0).sin(), []
    for network in members_of(model.load_network(kind)):
        if model.bundle == OCT:
            outputs += network(image.view(1, 1, 16, 32))[0, :, 5, 7].tolist()
            if network.learned_map:
                outputs += network.uncertainty_head(network.features(image.view(1, 1, 16, 32)))[0, :, 5, 7].tolist()
            continue
        selector = network.selector
        # The last member mixes the sub-models, so it also pins which layer each module belongs to.
        members = [[submodel] * selector.layers for submodel in range(selector.submodels)]
        if folder.parent.name != "v1":
            members.append([layer % selector.submodels for layer in range(selector.layers)])
        for picks in members:
            with selector.member(picks):
                outputs += network(image.view(1, 1, 8, 8, 8))[0, :, 3, 4, 5].tolist()
    return outputs


@pytest.mark.parametrize("folder", sorted(SAVED.glob("v*/*")), ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_saved_model_opens_whole(folder):
    assert responses(folder) == pytest.approx(read_json(folder / "expected.json"), abs=1e-3)


def test_every_format_version_has_saved_models():
    versions = {read_json(path)["format_version"] for path in SAVED.glob("v*/*/model.json")}
    assert versions == set(range(1, FORMAT_VERSION + 1))


def test_what_a_model_knows_of_its_labels_and_scans():
    old, new = (open_model(SAVED / version / MRA, MRA) for version in ("v1", "v3"))
    assert (old.labels, old.scan_kinds) == ({}, [])
    assert (new.labels, new.scan_kinds) == ({"ignore_label": 2}, ["present", "stripped"])


def train_on_ramps(bundle, folder, **options):
    """On scans whose bytes are the same everywhere, since a checkpoint belongs to its data."""
    x, y, z = np.indices((16, 16, 16))
    for index in range(2):
        for name, values in {"images": 8 * y + (x + z + index) % 3, "labels": y // 12}.items():
            header = "NDims = 3\nDimSize = 16 16 16\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
            (folder / name).mkdir(exist_ok=True)
            (folder / name / f"{index}.mha").write_bytes(header.encode() + values.T.astype(np.uint8).tobytes())
    sizes = {"image_size": [16, 16], "patch_size": [8, 8]} if bundle == OCT else {"patch_size": [8, 8, 8]}
    options |= sizes | {"widths": [2, 4], "epochs": 6, "steps_per_epoch": 2, "val_interval": 5}
    run_workflow("train", bundle, folder, model_dir=folder / "model", **options)


@pytest.mark.parametrize("saved", sorted(SAVED.parent.glob("saved_checkpoints/v*/*")), ids=lambda folder: folder.name)
def test_a_saved_checkpoint_is_resumed(saved, tmp_path, monkeypatch):
    shutil.copytree(saved, tmp_path / "model" / "checkpoints")
    said = []
    monkeypatch.setattr(log, "info", said.append)
    train_on_ramps(saved.name, tmp_path, resume=True)
    assert "Resuming after epoch 5." in said
    assert open_model(tmp_path / "model", saved.name).provenance["best_epoch"] >= 5
