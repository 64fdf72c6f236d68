"""The commands as users type them, each in a process of its own."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import BRIEF, MRA, OCT, ROOT, TINY, read_json, voxels


def run(folder, *words):
    return subprocess.run([sys.executable, "-m", *map(str, words)], cwd=folder, capture_output=True, text=True)


def monai(folder, run_id, configs, names, **options):
    files = str([str(configs / f"{name}.yaml") for name in names])
    words = [word for key, value in options.items() for word in (f"--{key}", value)]
    return run(folder, "monai.bundle", "run", run_id, "--config_file", files, *words)


def test_monai_runs_a_copied_bundle_from_a_folder_with_other_scripts(model, tmp_path):
    bundle = shutil.copytree(ROOT / "bundles" / model.bundle, tmp_path / "my copy", ignore=lambda *_: ["models"])
    work, configs = tmp_path / "work", bundle / "configs"
    (work / "scripts").mkdir(parents=True)
    (work / "scripts" / "__init__.py").write_text("raise SystemExit('the wrong scripts')")

    options = TINY[model.bundle] | BRIEF | {"dataset_dir": model.data, "amp": "false"}
    training = monai(work, "training", configs, ["train", "small"], **options)
    assert training.returncode == 0, training.stderr
    assert training.stdout.splitlines()[-1].endswith(str(bundle / "models"))
    assert len(training.stdout.splitlines()) <= 5

    options = {"dataset_dir": model.data, "samples": 2, "output_dir": 2024}
    evaluation = monai(work, "evaluation", configs, ["inference", "evaluate"], **options, probabilities="false")
    assert evaluation.returncode == 0, evaluation.stderr
    assert evaluation.stdout.splitlines()[-1].endswith(str(work / "2024" / "index.html"))
    assert read_json(work / "2024" / "metrics.json")["splits"] == {"test": 2}
    assert not list(work.glob("2024/*/probabilities.nii.gz"))


def test_both_commands_give_the_same_result(model, tmp_path):
    options = {"dataset_dir": model.one_scan, "model_dir": model.folder, "output_dir": "monai", "samples": 3}
    monai(tmp_path, "inference", ROOT / "bundles" / model.bundle / "configs", ["inference"], **options)
    ours = run(tmp_path, "uqseg", "predict", model.bundle, model.one_scan, "--model_dir", model.folder, "--samples=3")

    assert (ours.returncode, "Warning" in ours.stderr) == (0, False)
    for name in ("segmentation.nii.gz", "uncertainty.nii.gz"):
        (first,), (second,) = tmp_path.glob(f"monai/*/{name}"), tmp_path.glob(f"runs/{model.bundle}/out/*/{name}")
        np.testing.assert_array_equal(voxels(first), voxels(second))


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({"dataset_dri": "."}, "Unknown option --dataset_dri. Did you mean --dataset_dir?"),
        ({}, "--dataset_dir is not set, but must be a path."),
        ({"dataset_dir": "2024_01"}, "monai.bundle would alter the path '2024_01' of --dataset_dir."),
        ({"dataset_dir": "/a/b#2"}, "monai.bundle would alter the path '/a/b#2' of --dataset_dir."),
        ({"dataset_dir": "$exit(7)"}, "monai.bundle would alter the path '$exit(7)' of --dataset_dir."),
        ({"dataset_dir": ".", "model_dir": "none"}, "No trained model:"),
    ],
)
def test_monai_ends_bad_input_with_one_line(tmp_path, options, line):
    result = monai(tmp_path, "inference", ROOT / "bundles" / MRA / "configs", ["inference"], **options)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"error: {line}")
    assert "Traceback" not in result.stderr


def test_uqseg_ends_bad_input_with_one_line(oct_model, tmp_path):
    (tmp_path / "scan.png").write_text("broken")
    result = run(tmp_path, "uqseg", "predict", OCT, "scan.png", "--model_dir", oct_model.folder)
    assert result.returncode == 1
    (line,) = (result.stdout + result.stderr).splitlines()
    assert line.startswith(f"error: Cannot read {tmp_path / 'scan.png'}")


def test_the_demo_runs_both_bundles_in_one_process(oct_model, mra_model, tmp_path):
    for model in (oct_model, mra_model):
        shutil.copytree(model.data, tmp_path / "runs" / "demo" / model.bundle / "data")
    (tmp_path / "brief.yaml").write_text(
        "{epochs: 2, steps_per_epoch: 2, samples: 2, widths: [4, 8], calibration_share: 0}"
    )

    result = run(tmp_path, "uqseg", "demo", "--preset", "small,demo,brief.yaml")

    assert result.returncode == 0, result.stderr
    page = (tmp_path / "runs" / "demo" / "index.html").read_text()
    for bundle in (OCT, MRA):
        dice = read_json(tmp_path / "runs" / "demo" / bundle / "out" / "metrics.json")["dice"]
        assert f"Test Dice {dice:.3f}" in page
        assert (tmp_path / "runs" / "demo" / bundle / "predicted" / "index.html").is_file()


def test_paths_are_never_config_syntax(oct_model, tmp_path):
    odd = "é $x @seed %y"
    scan = shutil.copytree(oct_model.one_scan.parent, tmp_path / f"${odd}" / f"@{odd}")
    folder = shutil.copytree(oct_model.folder, tmp_path / f"%{odd}")
    ours = run(
        tmp_path, "uqseg", "predict", OCT, f"${odd}", "--model_dir", f"%{odd}", "--output_dir", "@seed#1", "--samples=2"
    )
    options = {"dataset_dir": scan, "model_dir": folder, "output_dir": tmp_path / odd, "samples": 2}
    theirs = monai(tmp_path, "inference", ROOT / "bundles" / OCT / "configs", ["inference"], **options)
    for result, out in ((ours, "@seed#1"), (theirs, odd)):
        assert result.returncode == 0, result.stderr
        assert read_json(tmp_path / out / f"@{odd}" / "summary.json")["image"] == str(scan / "oct.mhd")
