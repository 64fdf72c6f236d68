from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ignite.engine import Engine

from bundles.costa_effens.scripts import (
    EfficientEnsemble,
    StageTwo,
    TwoStageLoss,
    VesselEnsemble,
    first_stage_two_epoch,
)
from tests.helpers import read_json
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.tiling import Windows
from uqseg.training.patches import Source


@pytest.mark.parametrize(
    ("epochs", "submodels", "first"), [(300, 3, 201), (3, 3, 3), (2, 3, 2), (1, 3, 0), (300, 1, 0)]
)
def test_stage_two_is_the_last_third(epochs, submodels, first):
    assert first_stage_two_epoch(epochs, submodels) == first


class Watched(TwoStageLoss):
    def __init__(self):
        super().__init__([0.1, 0.9], 10)
        self.targets = []

    def forward(self, logits, target):
        self.targets.append(target)
        return super().forward(logits, target)


def test_one_command_runs_both_stages_and_keeps_an_epoch_of_the_second(mra_model, tmp_path):
    loss = Watched()
    mra_model.train_again(tmp_path, epochs=6, steps_per_epoch=1, val_interval=1, val_samples=1, loss=loss)
    assert [target.shape[1] for target in loss.targets] == [1, 1, 1, 1, 2, 2]
    assert 0 < loss.targets[-1][:, 1].max() <= 0.25
    assert read_json(tmp_path / "model.json")["provenance"]["best_epoch"] >= 5


@pytest.mark.parametrize("option", [{"method": "baseline"}, {"submodels": 1}])
def test_the_baseline_has_one_sub_model_and_no_second_stage(mra_model, tmp_path, option):
    loss = Watched()
    baseline = mra_model.train_again(tmp_path / "model", epochs=3, steps_per_epoch=1, loss=loss, **option)
    assert [target.shape[1] for target in loss.targets] == [1, 1, 1]
    out = baseline.run("predict", baseline.one_scan, tmp_path / "out")
    settings = read_json(next(out.glob("*/summary.json")))["settings"]
    assert (settings["method"], settings["samples"]) == ("baseline", 1)


@pytest.mark.parametrize(("refresh", "epochs_with_new_maps"), [(0, [4]), (2, [4, 6, 8])])
def test_u_is_the_members_variance_and_is_refreshed_on_request(refresh, epochs_with_new_maps):
    torch.manual_seed(0)
    network, image = VesselEnsemble("half_unet", [4, 8]), torch.rand(8, 8, 8).half()
    source, outputs, made = Source(image.numpy(), np.zeros((8, 8, 8))), [], []
    engine = Engine(lambda *_: None)
    engine.network, engine.state.device = network, "cpu"
    network.register_forward_hook(lambda _, __, logits: outputs.append(logits))
    network.register_forward_hook(lambda *_: made.append(engine.state.epoch))
    inferer = SamplingInferer(EfficientEnsemble(5), Windows((8, 8, 8)), measures="variance")
    StageTwo(SimpleNamespace(sources=[source]), inferer, first_epoch=4, refresh=refresh).attach(engine)

    engine.run([0], max_epochs=8)

    assert sorted(set(made)) == epochs_with_new_maps
    np.testing.assert_allclose(source.weight, torch.cat(outputs[-5:]).softmax(1)[:, 1].var(0, correction=0), atol=1e-4)
