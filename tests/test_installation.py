"""Outside the checkout, in an environment that has nothing else. `make test-install` runs these."""

import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest

from tests.helpers import BRIEF, MRA, OCT, ROOT, TINY, read_json, voxels
from uqseg.publishing.archive import run_zoo

pytestmark = pytest.mark.install


def run(folder, *words, **options):
    words = [*words, *(word for key, value in options.items() for word in (f"--{key}", value))]
    settings = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    }
    result = subprocess.run(list(map(str, words)), cwd=folder, env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The programs of an environment with the packages that the metadata lists, at its versions."""
    first, second = (read_json(ROOT / "bundles" / name / "configs" / "metadata.json") for name in (OCT, MRA))
    assert first["required_packages_version"] == second["required_packages_version"]
    versions = {
        name: first[f"{key}_version"] for name, key in {"torch": "pytorch", "monai": "monai", "numpy": "numpy"}.items()
    }
    folder = tmp_path_factory.mktemp("environment")
    run(folder, sys.executable, "-m", "venv", folder)
    pins = (f"{name}=={version}" for name, version in (versions | first["required_packages_version"]).items())
    run(folder, folder / "bin" / "pip", "install", *pins)
    return folder / "bin"


@pytest.fixture
def source(tmp_path):
    """The working tree as a repository, with a model in a bundle's folder, as a user's may have."""
    for name in filter(
        None, run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    ):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
        run(tmp_path / "source", "git", *words)
    shutil.copytree(ROOT / "tests" / "saved_models" / "v3" / OCT, tmp_path / "source" / "bundles" / OCT / "models")
    return tmp_path / "source"


@pytest.fixture
def install(clean):
    yield lambda what: run(clean, clean / "pip", "install", what)
    run(clean, clean / "pip", "uninstall", "--yes", "uqseg")


def test_an_archive_runs_every_workflow_without_uqseg_installed(calibrated, clean, tmp_path):
    assert "uqseg" not in run(tmp_path, clean / "pip", "list")
    run_zoo(calibrated.bundle, model_dir=calibrated.folder, output_dir=tmp_path / "dist", samples=3)
    shutil.unpack_archive(next(tmp_path.glob("dist/*.zip")), tmp_path / "my zoo")
    root = tmp_path / "my zoo" / calibrated.bundle

    def monai(run_id, *names, **options):
        files = [str(root / "configs" / f"{name}.json") for name in names]
        run(tmp_path, clean / "python", "-m", "monai.bundle", "run", run_id, config_file=files, **options)

    monai("inference", "inference", dataset_dir=calibrated.one_scan)
    (case,) = root.glob("eval/*/summary.json")
    (expected,) = calibrated.run("predict", calibrated.one_scan, tmp_path / "out").glob("*/segmentation.nii.gz")
    np.testing.assert_array_equal(voxels(case.with_name(expected.name)), voxels(expected))
    assert read_json(case)["calibrated"]

    options = TINY[calibrated.bundle] | BRIEF | {"calibrate": True, "init_dir": root / "models"}
    monai("training", "train", "small", dataset_dir=calibrated.data, model_dir="tuned", **options)
    monai("evaluation", "inference", "evaluate", dataset_dir=calibrated.data, model_dir="tuned", output_dir="scores")
    assert (tmp_path / "tuned" / "calibration.json").is_file()
    assert read_json(tmp_path / "scores" / "metrics.json")["dice"] > 0.05


def test_from_the_wheel_every_command_works_and_leaves_site_packages_alone(clean, install, source, tmp_path):
    run(source, clean / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
    (wheel,) = tmp_path.glob("*.whl")
    assert not [name for name in ZipFile(wheel).namelist() if "models/" in name or not name.startswith("uqseg")]
    install(wheel)
    shutil.rmtree(source)
    before = {path: path.stat().st_mtime_ns for path in clean.parent.rglob("*")}

    def uqseg(*words, **options):
        return run(tmp_path, clean / "uqseg", *words, **options)

    (tmp_path / "brief.yaml").write_text(
        "{epochs: 2, steps_per_epoch: 2, samples: 2, widths: [4, 8], calibration_share: 0}"
    )
    for bundle, shape in ((OCT, "96,96,4"), (MRA, "48,56,24")):
        uqseg("simulate", bundle, f"runs/demo/{bundle}/data", scans=10, shape=shape)
    uqseg("demo", preset="small,demo,brief.yaml")
    data, brief = f"runs/demo/{OCT}/data", {"preset": "small,demo,brief.yaml"}
    assert "No problems" in uqseg("check", OCT, data)
    for command in ("train", "calibrate", "evaluate", "predict", "convert"):
        uqseg(command, OCT, data, **brief)
    uqseg("compare", OCT, data, method="baseline,tta", **brief)
    uqseg("label", OCT, f"runs/{OCT}/studies", serve="false")
    uqseg("zoo", OCT)
    (tmp_path / "runs" / OCT / "out").rename(tmp_path / "first")
    config = f"{uqseg('where', OCT).strip()}/configs/inference.yaml"
    run(tmp_path, clean / "python", "-m", "monai.bundle", "run", config_file=config, dataset_dir=data, samples=2)

    made = ["demo/index.html", *(f"{OCT}/{name}" for name in ("out/index.html", "study/report.html", "label/main.py"))]
    assert [name for name in made if not (tmp_path / "runs" / name).is_file()] == []
    assert not list(tmp_path.glob("dist/**/_bundles")) and list(tmp_path.glob("dist/*.zip"))
    assert {path: path.stat().st_mtime_ns for path in clean.parent.rglob("*")} == before


def test_from_a_git_url(model, clean, install, source, tmp_path):
    install(f"git+{source.as_uri()}")
    shutil.rmtree(source)
    run(tmp_path, clean / "uqseg", "predict", model.bundle, model.one_scan, model_dir=model.folder, samples=2)
    assert (tmp_path / "runs" / model.bundle / "out" / "index.html").is_file()
