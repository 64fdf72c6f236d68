from itertools import product

import onnxruntime
import pytest
import torch
from monai.bundle import ckpt_export, onnx_export
from monai.networks import convert_to_onnx

from bundles.costa_effens.scripts import VesselEnsemble
from tests.helpers import MRA, ROOT, read_json
from uqseg.bundles import activate
from uqseg.model import open_model

SAVED = ROOT / "tests" / "saved_models" / "v2"
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def run_onnx(model):
    session = onnxruntime.InferenceSession(model)
    names = [part.name for part in session.get_inputs()]
    return lambda *inputs: torch.from_numpy(
        session.run(None, dict(zip(names, map(torch.Tensor.numpy, inputs), strict=True)))[0]
    )


def exported(folder, tmp_path):
    """The eager network, an image, and the two exports of MONAI's commands."""
    bundle = read_json(folder / "model.json")["bundle"]
    scripts, configs = activate(ROOT / "bundles" / bundle), ROOT / "bundles" / bundle / "configs"
    network = open_model(folder, bundle).load_network(scripts.VesselEnsemble if bundle == MRA else scripts.UNet)
    image = torch.rand(1, 1, *[16] * (3 if bundle == MRA else 2), generator=torch.Generator().manual_seed(0))
    options = {"config_file": str(configs / "inference.yaml"), "meta_file": str(configs / "metadata.json")}
    options |= {"net_id": "network_def", "ckpt_file": str(folder / "model.pt"), "model_dir": folder}
    ckpt_export(filepath=str(tmp_path / "model.ts"), **options)
    onnx_export(filepath=str(tmp_path / "model.onnx"), use_trace=True, **options)
    return network, image, torch.jit.load(tmp_path / "model.ts"), run_onnx(tmp_path / "model.onnx")


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("name", ["retouch_uq_ensemble", "retouch_uq_error_prediction", "costa_effens_ensemble", None])
def test_exports_match_eager_output(oct_model, tmp_path, name):
    network, image, script, onnx = exported(SAVED / name if name else oct_model.folder, tmp_path)
    assert_close(onnx(image), network(image))
    larger = torch.rand(2, 1, 32, *image.shape[3:])
    assert_close(script(larger), network(larger))


@torch.no_grad()
def test_the_exported_efficient_ensemble_draws_members_of_the_eager_one(mra_model, tmp_path):
    network, image, script, onnx = exported(mra_model.folder, tmp_path)
    members = []
    for picks in product(range(3), repeat=network.selector.layers):
        with network.selector.member(picks):
            members.append(network(image))
    for export in (script, onnx):
        distances = [(torch.stack(members) - export(image)).abs().flatten(1).amax(1).min(0) for _ in range(30)]
        assert max(nearest.values for nearest in distances) < 1e-3
        assert len({int(nearest.indices) for nearest in distances}) > 5


@torch.no_grad()
@pytest.mark.parametrize(
    "architecture",
    [
        {"backbone": "unet", "widths": [4, 8, 8]},
        {"backbone": "deepvesselnet", "widths": [2, 2, 2, 2]},
        {"backbone": "half_unet", "widths": [2, 4]},
        {"backbone": "SegResNet", "widths": [1, 1], "arguments": {"blocks_down": [1, 1], "blocks_up": [1]}},
    ],
    ids=lambda architecture: architecture["backbone"],
)
def test_an_export_gives_the_member_that_is_asked_for(architecture):
    torch.manual_seed(0)
    network, image = VesselEnsemble(**architecture).eval(), torch.rand(1, 1, 16, 8, 8)
    for weights in network.parameters():  # Or the copies of a norm would be equal.
        weights.add_(0.1 * torch.randn_like(weights))
    first, second = torch.randint(3, (2, network.selector.layers))
    exports = torch.jit.script(network), run_onnx(convert_to_onnx(network, [image, first]).SerializeToString())
    with network.selector.member(second.tolist()):
        expected = network(image)
    for export in exports:
        assert_close(export(image, second), expected)
        assert not torch.allclose(export(image, first), expected, atol=1e-2)
