"""Models that a released version saved must keep opening. Add a folder for each format version; never change one.

They are tiny, and were trained for a few steps on simulated scans. `expected.json` holds what each gave when saved.
"""

from pathlib import Path

import pytest
import torch

from bundles.costa_effens.scripts import PrepareAngiogram, VesselEnsemble
from bundles.retouch_uq.scripts import PrepareBScans, UNet
from tests.helpers import OCT, read_json
from uqseg.model import FORMAT_VERSION, open_model
from uqseg.network import members_of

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
