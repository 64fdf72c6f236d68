"""Two processes under torchrun, with gloo on the loopback interface."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from tests.helpers import ROOT, TINY, read_csv, read_json
from uqseg.errors import UqsegError

# Every process runs this. It trains whole, then broken and resumed, and evaluates; and it notes what it alone saw.
PROGRAM = """
import json, os, sys
import torch
from uqseg.errors import UqsegError
from uqseg.sampling.inferer import SamplingInferer
from uqseg.training.monitor import Monitor
from uqseg.workflows import run_workflow

bundle, data, trained, options = *sys.argv[1:4], json.loads(sys.argv[4])
seen, breaks, after_step, infer = {"images": [], "scans": 0}, [], Monitor._after_step, SamplingInferer.__call__

def watched(monitor, trainer):
    if trainer.state.epoch in breaks:
        breaks.clear()
        raise UqsegError("broken")
    seen["images"].append(float(trainer.state.batch["image"].float().sum()))
    seen["weights"] = [values.detach().clone() for values in trainer.network.parameters()]
    after_step(monitor, trainer)

def counted(*arguments):
    seen["scans"] += 1
    return infer(*arguments)

Monitor._after_step = watched
options |= {"preset": "multi_gpu_train", "device": "cpu"}
calibrating = {"calibrate": True, "calibrate_with": {"samples": 3}}
run_workflow("train", bundle, data, model_dir="whole", **options | calibrating)
breaks.append(options["epochs"])
try:
    run_workflow("train", bundle, data, model_dir="resumed", **options)
except UqsegError:
    run_workflow("train", bundle, data, model_dir="resumed", resume=True, **options)
SamplingInferer.__call__ = counted
run_workflow("evaluate", bundle, data, model_dir=trained, output_dir="out", samples=3, split="all", device="cpu")
torch.save(seen, os.environ["RANK"] + ".pt")
"""


def torchrun(folder, *words):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--rdzv_backend=c10d",
        "--rdzv_endpoint=127.0.0.1:0",
    ]
    environment = (
        os.environ | {"OMP_NUM_THREADS": "1"} | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    )
    command = [sys.executable, *launcher, "--local_addr=127.0.0.1", *map(str, words)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


def test_training_keeps_one_network_and_resumes_and_evaluation_shares_the_cases(model, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    options = json.dumps(TINY[model.bundle] | {"epochs": 4, "steps_per_epoch": 3, "val_interval": 1})
    result = torchrun(tmp_path, "program.py", model.bundle, model.data, model.folder, options)
    assert result.returncode == 0, result.stderr

    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert set(first["images"]).isdisjoint(second["images"]) and len(first["images"]) == 2 * 12
    whole, resumed = (read_json(tmp_path / name / "model.json") for name in ("whole", "resumed"))
    assert (whole["weights_sha256"], whole["provenance"]["processes"]) == (resumed["weights_sha256"], 2)
    assert not (tmp_path / "whole/previous").exists()
    assert model.summary(tmp_path / "one", model_dir=tmp_path / "whole")["calibrated"]

    shared = read_json(tmp_path / "out/metrics.json")
    alone = read_json(model.run("evaluate", model.data, tmp_path / "alone", split="all") / "metrics.json")
    assert first["scans"] == second["scans"] == alone["cases"] / 2
    assert (shared["per_case"].keys(), shared["dice"]) == (
        alone["per_case"].keys(),
        pytest.approx(alone["dice"], abs=1e-4),
    )


def test_monai_s_command_with_fewer_good_scans_than_processes(oct_model, tmp_path):
    shutil.copytree(oct_model.one_scan.parent, tmp_path / "scans/good")
    (tmp_path / "cases.csv").write_text("image\nscans/good/oct.mhd\nscans/gone.png")
    config = ROOT / "bundles" / oct_model.bundle / "configs/inference.yaml"
    options = [
        "--dataset_dir=cases.csv",
        f"--model_dir={oct_model.folder}",
        "--output_dir=out",
        "--samples=2",
        "--device=cpu",
    ]
    result = torchrun(tmp_path, "-m", "monai.bundle", "run", "inference", f"--config_file={config}", *options)
    assert result.returncode != 0 and "1 of 2 cases failed" in result.stderr
    assert [row["status"] for row in read_csv(tmp_path / "out/cases.csv")] == ["ok", "failed"]


def test_the_overlay_without_torchrun_is_refused(oct_model, tmp_path):
    with pytest.raises(UqsegError, match="needs torchrun"):
        oct_model.train_again(tmp_path, preset="multi_gpu_train")
