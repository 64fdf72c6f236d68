import json
import shutil

import pytest
import torch

from tests.helpers import MRA, OCT, read_json
from uqseg.cli import run_command
from uqseg.errors import UqsegError


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"trian {OCT} data", "Did you mean train"),
        (f"train {OCT}", "a bundle and one path"),
        ("train retouch data", "costa_effens, retouch_uq"),
        (f"train {OCT} data --epoch 3", "Unknown option --epoch. Did you mean --epochs"),
        (f"train {OCT} data --presett small", "Did you mean --preset"),
        (f"train {OCT} data --train#trainer#max_epoch 3", "Did you mean --train#trainer#max_epochs"),
        (f"predict {OCT} data --preset small --epochs 3", "Unknown option --epochs"),
        (f"predict {OCT} data --preset paper --image_size 64,64", "Unknown option --image_size"),
        (f"train {OCT} data --preset tiny", "--preset is 'tiny'.*paper, small"),
        (f"train {OCT} data --epochs many", "--epochs is 'many', but must be a whole number"),
        (f"train {OCT} data --epochs 0", "--epochs is 0"),
        (f"train {OCT} data --epochs 2.5", "--epochs is 2.5"),
        (f"train {OCT} data --epochs", "--epochs is True"),
        (f"train {OCT} data --seed -1", "--seed is -1"),
        (f"train {OCT} data --amp maybe", "--amp is 'maybe', but must be true or false"),
        (f"train {OCT} data --model_dir", "--model_dir needs a path"),
        (f"train {OCT} data --method dropout", "baseline, mc_dropout"),
        (f"train {OCT} data --device gpu", "--device is 'gpu'"),
        (f"train {OCT} data --device cuda:99", "torch sees"),
        (f"train {OCT} data --patch_size 100,100", "multiples of 16"),
        (f"train {OCT} data --method mc_dropout --dropout 0", "needs dropout"),
        (f"train {OCT} data --method dropout_ensemble --dropout 0", "needs dropout"),
        (f"train {OCT} data --method ensemble --members 1", "Train with --method ensemble --members 2"),
        (f"train {OCT} data --loss focal", "--loss is 'focal'.*weighted_ce"),
        (f"train {OCT} data --base_dir data", "Use it with --method error_prediction"),
        (f"train {OCT} data --method error_prediction --base_dir data", "No trained model"),
        (f"train {MRA} data --members 2", "Train with --members 1"),
        (f"train {MRA} data --method ensemble --submodels 3", "needs a deterministic network"),
        (f"train {MRA} data --stages 3", "must be 1 or 2"),
        (f"train {MRA} data --backbone deepvesselnet --widths 4,8", "takes four"),
        (f"train {MRA} data --backbone eval --backbone_arguments {{a:1}}", "must be in monai.networks.nets"),
        (f"train {MRA} data --backbone SegResNet --backbone_arguments {{a:1}}", "SegResNet does not run"),
        (f"train {MRA} data --backbone SegResNet --backbone_arguments {{out_channels:3}}", "one tensor of 2 channels"),
        (f"predict {MRA} data --variance_threshold -1", "at least 0, none or auto"),
        (f"predict {OCT} data --members 1", "at least 2, or all"),
        (f"compare {OCT} data --methods tta", "Did you mean --method"),
        (f"compare {OCT} data --epoch 3", "Did you mean --epochs"),
        (f"compare {OCT} data --epochs 0", "--epochs is 0"),
        (f"compare {OCT} data --samples 0", "--samples is 0"),
        (f"compare {OCT} data --split tset", "--split is 'tset'"),
        (f"compare {OCT} data --method tta,dropout", "--method is 'dropout'"),
        (f"compare {OCT} data --method none", "nothing to compare"),
        (f"compare {OCT} data --dropout 0", "mc_dropout needs dropout"),
        (f"compare {OCT} data --losses focal", "--losses is 'focal'"),
        (f"compare {OCT} data --dropout_members 1,2", "--dropout_members is"),
        (f"compare {OCT} data --output_dir file.txt", "Cannot create"),
        (f"compare {MRA} data --preset small --backbones all --widths 4,8", "takes four"),
        (f"compare {MRA} data --preset small", "No cases found"),
        (f"train {MRA} data --patch_size 64,64", "three whole numbers"),
        (f"train {MRA} data --backbone vnet", "--backbone is 'vnet'"),
        (f"train {MRA} data --submodels 2 --method baseline", "needs a deterministic network"),
        (f"train {OCT} data", "No cases found in .*data"),
        (f"train {MRA} absent", "absent does not exist"),
        (f"train {MRA} data --model_dir file.txt", "Cannot create .*--model_dir"),
        (f"predict {MRA} data", "No trained model: .*model.pt is missing"),
        (f"simulate {OCT} new --scan 3", "Did you mean --scans"),
        (f"simulate {MRA} new --shape 8,8,8", "at least 48,48,24"),
    ],
)
def test_bad_commands_are_refused_before_any_scan_is_read(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "file.txt").touch()
    with pytest.raises(UqsegError, match=message):
        run_command(words.split())


def drop_a_tensor(folder):
    weights = torch.load(folder / "model.pt")
    weights.popitem()
    torch.save(weights, folder / "model.pt")


def scramble(folder):
    weights = torch.load(folder / "model.pt")
    torch.save({name: torch.zeros_like(tensor) for name, tensor in weights.items()}, folder / "model.pt")


def edit_record(**changes):
    return lambda folder: (folder / "model.json").write_text(json.dumps(read_json(folder / "model.json") | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.pt").unlink(), "model.pt is missing"),
        (lambda folder: (folder / "model.json").unlink(), "model.json is missing"),
        (lambda folder: (folder / "model.pt").write_bytes((folder / "model.pt").read_bytes()[:999]), "cut short"),
        (lambda folder: (folder / "model.pt").write_text("some text"), "not a file of weights"),
        (lambda folder: torch.save(torch.nn.Linear(1, 1), folder / "model.pt"), "not a file of weights"),
        (lambda folder: (folder / "model.json").write_text("{"), "Cannot read .*model.json"),
        (lambda folder: (folder / "model.json").write_text("{}"), "not a model's record"),
        (drop_a_tensor, "do not fit the network"),
        (scramble, "does not hold the weights that model.json describes"),
        (edit_record(format_version=99), "format version 99"),
        (edit_record(bundle="other"), "holds a other model"),
    ],
)
def test_damaged_models_never_produce_a_mask(model, tmp_path, damage, message):
    damage(shutil.copytree(model.folder, tmp_path / "model"))
    with pytest.raises(UqsegError, match=message):
        model.run("predict", model.one_scan, tmp_path / "out", model_dir=tmp_path / "model")
    assert not (tmp_path / "out").exists()


def test_evaluation_without_labels(model, tmp_path):
    with pytest.raises(UqsegError, match="Evaluation needs labels"):
        model.run("evaluate", model.one_scan, tmp_path)
