import numpy as np
import pytest
import torch

from benchmarks.simulate import write_cases
from bundles.costa_effens.scripts import EfficientEnsemble, VesselEnsemble
from tests.helpers import MRA, OCT, TINY, Trained, read_json, voxels
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.tiling import Windows
from uqseg.training.muon import orthogonalised
from uqseg.workflows import run_workflow

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module", params=[(OCT, "eyes", (96, 96, 4)), (MRA, "heads", (48, 56, 24))], ids=[OCT, MRA])
def model(request, tmp_path_factory):
    """Trained on the GPU, and on NIfTI, so that these tests need no ITK."""
    (bundle, kind, shape), folder = request.param, tmp_path_factory.mktemp("cuda")
    write_cases(folder / "data/cases.csv", kind, shape, ["train"] * 6 + ["val"] * 2)
    options = TINY[bundle] | {"epochs": 3, "steps_per_epoch": 50}
    run_workflow("train", bundle, folder / "data", model_dir=folder / "model", **options)
    return Trained(bundle, folder / "data", folder / "model")


def test_training_with_mixed_precision_learns(model):
    assert read_json(model.folder / "model.json")["provenance"]["val_dice"] > 0.2


def test_padded_half_precision_batches_give_the_cpus_orthogonal_matrices():
    torch.manual_seed(0)
    matrices = [1e-4 * torch.randn(shape) for shape in [(32, 288), (32, 576), (64, 32), (32, 9), (512, 4608)]]
    for ours, exact in zip(orthogonalised([m.cuda() for m in matrices]), orthogonalised(matrices), strict=True):
        assert (ours.cpu() - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize(("options", "amp"), [({}, True), ({"amp": "bf16"}, "bf16")], ids=["fp16", "bf16"])
def test_the_default_is_cuda_and_mixed_precision_agrees_with_float32(model, tmp_path, options, amp):
    mixed = model.run(
        "predict", model.data / "scan7.nii.gz", tmp_path / "mixed", probabilities=True, samples=200, **options
    )
    full = model.run(
        "predict", model.data / "scan7.nii.gz", tmp_path / "full", probabilities=True, samples=200, amp="false"
    )

    settings = read_json(next(mixed.glob("*/summary.json")))["settings"]
    assert (settings["device"], settings["amp"]) == ("cuda", amp)
    first, second = (voxels(next(out.glob("*/probabilities.nii.gz"))) for out in (mixed, full))
    assert np.abs(first - second).mean() < 0.01


def test_a_model_trained_on_a_gpu_runs_on_the_cpu(model, tmp_path):
    out = model.run("predict", model.data / "scan7.nii.gz", tmp_path, device="cpu")
    assert read_json(next(out.glob("*/summary.json")))["settings"]["amp"] is False


@pytest.mark.parametrize("megabytes", [8000, 60, 0], ids=["all fits", "a window fits", "nothing fits"])
def test_the_ensemble_gives_the_cpus_result_with_any_amount_of_memory(megabytes, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    network, image = VesselEnsemble(widths=[4, 8]), torch.rand(1, 1, 256, 256, 96)
    inferer = SamplingInferer(EfficientEnsemble(4, balanced=True), Windows((64, 64, 32)), amp=False)
    (expected,) = inferer(image, network)
    network.cuda()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 1e6
    torch.cuda.set_per_process_memory_fraction(min(allowed / torch.cuda.mem_get_info()[1], 1.0))
    try:
        (estimate,) = inferer(image, network)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert estimate.probabilities.is_cuda == (megabytes == 8000)
    torch.testing.assert_close(estimate.probabilities.cpu(), expected.probabilities, atol=1e-4, rtol=0)
