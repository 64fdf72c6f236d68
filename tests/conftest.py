import pytest
from hypothesis import settings

from bundles.costa_effens import scripts as mra_scripts
from bundles.retouch_uq import scripts as oct_scripts
from tests.helpers import MRA, OCT, TINY, Trained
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
    return _trained(folder, OCT, epochs=3, steps_per_epoch=40)


@pytest.fixture(scope="session")
def mra_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mra")
    mra_scripts.simulate(folder / "data", scans=10, shape=(48, 56, 24), unlabelled=1)
    return _trained(folder, MRA, epochs=3, steps_per_epoch=60)


@pytest.fixture(params=["oct_model", "mra_model"])
def model(request):
    return request.getfixturevalue(request.param)
