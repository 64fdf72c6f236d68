import shutil

import pytest
import torch

from tests.helpers import Trained, read_json, voxels
from uqseg.data.formats import read_scan, write_metaimage
from uqseg.training.saver import ModelSaver


def weights(model, member=None):
    prefix = "" if member is None else f"members.{member}."
    saved = torch.load(model.folder / "model.pt")
    return {name.removeprefix(prefix): value for name, value in saved.items() if name.startswith(prefix)}


@pytest.fixture
def started(monkeypatch):
    """The members that training starts. Starting the one that `started.breaks_at` names stops the run."""

    class Started(list):
        breaks_at = None

    members, start = Started(), ModelSaver._start_member

    def watched(saver):
        if saver._trainer.state.member == members.breaks_at:
            raise KeyboardInterrupt
        members.append(saver._trainer.state.member)
        start(saver)

    monkeypatch.setattr(ModelSaver, "_start_member", watched)
    return members


def test_a_broken_run_skips_finished_members_and_ends_as_an_unbroken_one(model, tmp_path, started):
    options = {"method": "ensemble", "members": 3}
    unbroken = model.train_again(tmp_path / "unbroken", **options)
    started.breaks_at = 2
    with pytest.raises(KeyboardInterrupt):
        model.train_again(tmp_path / "broken", **options)
    started.breaks_at = None
    resumed = model.train_again(tmp_path / "broken", **options)

    assert started == [0, 1, 2] * 2
    torch.testing.assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)
    first = next(iter(weights(resumed, 0)))
    assert not torch.equal(weights(resumed, 1)[first], weights(resumed, 2)[first])
    assert not list(resumed.folder.glob("checkpoints/*"))
    out = resumed.run("predict", model.one_scan, tmp_path / "out", measures="variance")
    assert read_json(next(out.glob("*/summary.json")))["settings"]["samples"] == 3
    assert voxels(next(out.glob("*/variance.nii.gz"))).max() > 0


def test_a_single_network_grows_into_an_ensemble_and_a_finished_one_stays(oct_model, tmp_path, started):
    single = weights(oct_model.train_again(tmp_path))
    oct_model.train_again(tmp_path, method="ensemble", members=2)
    grown = oct_model.train_again(tmp_path, method="ensemble", members=2)
    assert started == [0, 1]
    torch.testing.assert_close(weights(grown, 0), single, rtol=0, atol=0)
    assert len(list(tmp_path.glob("previous/*"))) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 1},
        {"loss": "ce"},
        {"augmentation#0#degrees": 5},
        {"seed": 1},
        {"dropout": 0.3},
        {"axes": "lateral,height,bscan"},
        "label",
    ],
)
def test_members_of_other_settings_or_labels_are_not_taken(oct_model, tmp_path, started, change):
    model = Trained(oct_model.bundle, shutil.copytree(oct_model.data, tmp_path / "data"), tmp_path / "model")
    model.train_again(model.folder, method="ensemble", members=2)
    if change == "label":
        name, change = read_json(model.folder / "splits.json")["train"][0]["case"], {}
        label = read_scan(next(model.data.glob(f"*/{name}/reference.mhd")))
        corrected = label.voxels.copy()
        corrected[0, 0, 0] = 1
        write_metaimage(label.path, corrected, label.grid.spacing)
    model.train_again(model.folder, method="ensemble", members=2, **change)
    assert started == [0, 1] * 2
