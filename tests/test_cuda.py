import numpy as np
import pytest
import torch

from tests.helpers import read_json, voxels

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_the_default_is_cuda_with_amp_and_agrees_with_float32(model, tmp_path):
    mixed = model.run("predict", model.one_scan, tmp_path / "mixed", probabilities=True, samples=200)
    full = model.run("predict", model.one_scan, tmp_path / "full", probabilities=True, samples=200, amp="false")

    settings = read_json(next(mixed.glob("*/summary.json")))["settings"]
    assert (settings["device"], settings["amp"]) == ("cuda", True)
    first, second = (voxels(next(out.glob("*/probabilities.nii.gz"))) for out in (mixed, full))
    assert np.abs(first - second).mean() < 0.01


def test_a_model_trained_on_a_gpu_runs_on_the_cpu(model, tmp_path):
    out = model.run("predict", model.one_scan, tmp_path, device="cpu")
    assert read_json(next(out.glob("*/summary.json")))["settings"]["amp"] is False
