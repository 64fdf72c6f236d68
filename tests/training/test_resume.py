import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from ignite.engine import Engine

from tests.helpers import MRA, OCT, TINY, read_json
from uqseg.errors import UqsegError
from uqseg.training.checkpoints import Checkpoints
from uqseg.training.monitor import Monitor


def weights_hash(folder):
    return read_json(folder / "model.json")["weights_sha256"]


@pytest.fixture
def epochs(monkeypatch):
    """Each (member, epoch) that is trained. The run breaks within the one that `epochs.breaks_in` names."""

    class Epochs(list):
        breaks_in = None

    trained, after_step = Epochs(), Monitor._after_step

    def watched(monitor, trainer):
        place = trainer.state.member, trainer.state.epoch
        if place == trained.breaks_in:
            trained.breaks_in = None
            raise KeyboardInterrupt
        trained.extend([place] * (place not in trained[-1:]))
        after_step(monitor, trainer)

    monkeypatch.setattr(Monitor, "_after_step", watched)
    return trained


def break_in(model, folder, epochs, place, /, **options):
    epochs.breaks_in = place
    with pytest.raises(KeyboardInterrupt):
        model.train_again(folder, **options)


def test_a_killed_command_ends_with_the_weights_of_an_unbroken_one(model, tmp_path):
    options = TINY[model.bundle] | {"epochs": 6, "steps_per_epoch": 10, "val_interval": 1}
    words = [
        sys.executable,
        "-m",
        "uqseg",
        "train",
        model.bundle,
        str(model.data),
        "--model_dir",
        str(tmp_path / "killed"),
    ]
    words += [f"--{key}={value}" for key, value in options.items()]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("killed/checkpoints/resume_*")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "killed/model.pt").exists()

    resumed = subprocess.run([*words, "--resume"], env=environment, capture_output=True, text=True)

    assert "Resuming after epoch" in resumed.stdout, resumed.stderr
    assert weights_hash(tmp_path / "killed") == weights_hash(model.train_again(tmp_path / "whole", **options).folder)
    assert not list(tmp_path.glob("killed/checkpoints/*"))


@pytest.mark.parametrize(
    ("bundle", "options"),
    [
        (OCT, {"method": "ensemble", "members": 2, "epochs": 3}),
        (OCT, {"method": "loss_attenuation", "preset": "paper", "epochs": 3, "patch_size": [64, 64]}),
        (MRA, {"epochs": 7, "refresh_interval": 2}),
        (MRA, {"preset": "paper", "n4": False, "train_groups": "", "epochs": 4, "schedule#patience": 1}),
    ],
)
def test_a_run_that_breaks_in_every_epoch_of_every_stage_and_member(request, tmp_path, epochs, bundle, options):
    model = request.getfixturevalue("oct_model" if bundle == OCT else "mra_model")
    epochs.clear()
    options = options | {"val_interval": 2, "resume": True}
    unbroken, places = model.train_again(tmp_path / "whole", **options), epochs.copy()
    epochs.clear()
    for place in places[1:]:
        break_in(model, tmp_path / "broken", epochs, place, **options)
    resumed = model.train_again(tmp_path / "broken", **options)
    assert epochs == places
    assert weights_hash(resumed.folder) == weights_hash(unbroken.folder)
    first, second = (read_json(run.folder / "model.json")["provenance"] for run in (resumed, unbroken))
    assert (first["best_epoch"], first["val_dice"]) == (second["best_epoch"], second["val_dice"])

    model.train_again(tmp_path / "broken", **options)
    assert epochs == places and not (tmp_path / "broken/previous").exists()


def test_only_the_same_run_is_resumed_and_starting_again_loses_nothing(oct_model, tmp_path, epochs):
    shutil.copytree(oct_model.folder, tmp_path / "model")
    break_in(oct_model, tmp_path / "model", epochs, (0, 4), epochs=4)
    assert weights_hash(tmp_path / "model") == weights_hash(oct_model.folder)
    with pytest.raises(UqsegError, match=r"differs in .*learning_rate"):
        oct_model.train_again(tmp_path / "model", epochs=4, learning_rate=0.5, resume=True)
    break_in(oct_model, tmp_path / "model", epochs, (0, 2), epochs=4)
    epochs.clear()
    oct_model.train_again(tmp_path / "model", epochs=4, resume=True)
    assert epochs == [(0, 4)]
    (previous,) = tmp_path.glob("model/previous/*")
    assert (previous / "model.pt").read_bytes() == (oct_model.folder / "model.pt").read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "cut short"),
        (lambda path: torch.save({"format_version": 9}, path), "format version 9"),
        (lambda path: torch.save(torch.nn.Linear(1, 1), path), "not a file of weights"),
    ],
)
def test_a_bad_checkpoint_is_refused(oct_model, tmp_path, epochs, damage, cause):
    break_in(oct_model, tmp_path, epochs, (0, 2))
    damage(next(tmp_path.glob("checkpoints/resume_*")))
    with pytest.raises(UqsegError, match=cause):
        oct_model.train_again(tmp_path, resume=True)


@pytest.mark.parametrize(("step", "cause"), [(3, "The loss became nan"), (4, "The weights stopped being finite")])
def test_divergence_keeps_the_last_good_checkpoint(oct_model, tmp_path, monkeypatch, step, cause):
    after_step = Monitor._after_step

    def poisoned(monitor, trainer):
        after_step(monitor, trainer)
        if trainer.state.iteration == step:
            next(trainer.network.parameters()).data.fill_(torch.nan)

    monkeypatch.setattr(Monitor, "_after_step", poisoned)
    with pytest.raises(UqsegError, match=f"{cause} in epoch 2. The last good"):
        oct_model.train_again(tmp_path, epochs=3)
    saved = torch.load(next(tmp_path.glob("checkpoints/resume_*")))
    assert saved["epoch"] == 1 and all(values.isfinite().all() for values in saved["parts"][0].values())


def test_the_scaler_of_mixed_precision_is_resumed(tmp_path):
    def run(scale, *, resume):
        trainer = Engine(lambda *_: None)
        trainer.state.member, trainer.state.device = 0, torch.device("cpu")
        trainer.scaler = torch.amp.GradScaler("cpu", init_scale=scale)
        Checkpoints(tmp_path, trainer, {}, [], {}).open((), resume=resume)
        trainer.run([0], max_epochs=2)
        return trainer.scaler.get_scale()

    assert (run(8.0, resume=False), run(1024.0, resume=True)) == (8, 8)
