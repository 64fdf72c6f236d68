import shutil

import pytest
from hypothesis import settings

from bundles.costa_effens import scripts as mra_scripts
from bundles.retouch_uq import scripts as oct_scripts
from tests.helpers import MRA, OCT, TINY, Trained
from uqseg.data.discovery import find_cases
from uqseg.files import write_csv
from uqseg.workflows import run_workflow

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _trained(folder, bundle, **options):
    run_workflow("train", bundle, folder / "data", model_dir=folder / "model", **TINY[bundle] | options)
    return Trained(bundle, folder / "data", folder / "model")


@pytest.fixture(scope="session")
def oct_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oct")
    oct_scripts.simulate(folder / "data", scans=12, shape=(96, 96, 4), unlabelled=2)
    # A loss by name, so that the weights that many tests rely on do not move with the default.
    return _trained(folder, OCT, epochs=3, steps_per_epoch=40, loss="foreground_dice_ce")


@pytest.fixture(scope="session")
def mra_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mra")
    mra_scripts.simulate(folder / "data", scans=10, shape=(48, 56, 24), unlabelled=1)
    return _trained(folder, MRA, epochs=3, steps_per_epoch=60)


def _calibrated(model, folder, scripts, shape):
    """A copy, calibrated on a list of its own data and 17 new patients."""
    shutil.copytree(model.folder, folder / "model")
    scripts.simulate(folder / "new", scans=17, seed=1, shape=shape, unlabelled=0)
    rows = [
        {"image": case.image, "label": case.label, "patient": f"{name}-{case.name}", "group": case.group}
        for name, data in (("old", model.data), ("new", folder / "new"))
        for case in find_cases(data, getattr(scripts, "retouch_cases", None) or scripts.costa_cases)
        if case.label
    ]
    write_csv(folder / "cases.csv", rows)
    run_workflow("calibrate", model.bundle, folder / "cases.csv", model_dir=folder / "model", samples=3)
    return Trained(model.bundle, model.data, folder / "model")


@pytest.fixture(scope="session")
def calibrated_oct(oct_model, tmp_path_factory):
    return _calibrated(oct_model, tmp_path_factory.mktemp("calibrated"), oct_scripts, (96, 96, 4))


@pytest.fixture(scope="session")
def calibrated_mra(mra_model, tmp_path_factory):
    return _calibrated(mra_model, tmp_path_factory.mktemp("calibrated"), mra_scripts, (48, 56, 24))


@pytest.fixture(params=["calibrated_oct", "calibrated_mra"])
def calibrated(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["oct_model", "mra_model"])
def ensemble(request, tmp_path_factory):
    model = request.getfixturevalue(request.param)
    return model.train_again(tmp_path_factory.mktemp("ensemble"), method="ensemble", members=2, steps_per_epoch=40)


@pytest.fixture(params=["oct_model", "mra_model"])
def model(request):
    return request.getfixturevalue(request.param)
