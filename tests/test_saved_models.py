"""Models that a released version saved must keep opening. Add a folder for each format version; never change one.

They are tiny, and were trained for a few steps on simulated scans. `expected.json` holds what each gave when saved.
"""

from pathlib import Path

import pytest
import torch

from bundles.costa_effens.scripts import PrepareAngiogram, VesselEnsemble
from bundles.retouch_uq.scripts import PrepareBScans, UNet
from tests.helpers import MRA, OCT, read_json
from uqseg.model import FORMAT_VERSION, open_model

SAVED = Path(__file__).parent / "saved_models"


def responses(folder):
    """The first logits for a fixed image, from every sub-model."""
    model = open_model(folder, folder.name)
    image = torch.arange(512.0).sin()
    if folder.name == OCT:
        assert PrepareBScans(**model.preprocessing).settings == model.preprocessing
        return model.load_network(UNet)(image.view(1, 1, 16, 32))[0, :, 5, 7].tolist()
    assert PrepareAngiogram(**model.preprocessing).settings == model.preprocessing
    network, logits = model.load_network(VesselEnsemble), []
    for submodel in range(network.selector.submodels):
        with network.selector.member([submodel] * network.selector.layers):
            logits += network(image.view(1, 1, 8, 8, 8))[0, :, 3, 4, 5].tolist()
    return logits


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("bundle", [OCT, MRA])
def test_a_saved_model_opens_whole(version, bundle):
    folder = SAVED / f"v{version}" / bundle
    assert responses(folder) == pytest.approx(read_json(folder / "expected.json"), abs=1e-3)
