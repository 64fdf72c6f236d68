"""python -m benchmarks [--mode quick|full] [--only PART,PART] [--output_dir runs/bench]"""

import os
import platform
from pathlib import Path
from typing import Any

import fire
import monai
import torch

from uqseg import console
from uqseg.files import as_path, write_json
from uqseg.options import as_names, one_of

from . import decisions, ensemble, features, formats, interfaces, prediction, scaling, training
from .bench import MODES, Bench
from .stock import DEVICE

PARTS = {
    "ensemble": ensemble.rows,
    "head": prediction.head_rows,
    "volume": prediction.volume_rows,
    "decisions": decisions.rows,
    "training": training.rows,
    "cases": scaling.case_rows,
    "samples": scaling.memory_rows,
    "large_scan": scaling.large_scan_rows,
    "methods": prediction.method_rows,
    "features": features.rows,
    "formats": formats.rows,
    "interfaces": interfaces.rows,
}
_TOO_LONG_FOR_QUICK = ["methods", "interfaces"] + ["features", "formats", "samples", "large_scan"] * (DEVICE != "cuda")


def main(mode: str = "quick", only: Any = (), output_dir: Any = Path("runs", "bench")) -> None:
    console.take_over()
    bench = Bench(as_path(output_dir), MODES[one_of("mode", mode, MODES)])
    parts = [one_of("only", name, PARTS) for name in as_names(only)]
    parts = parts or [name for name in PARTS if bench.full or name not in _TOO_LONG_FOR_QUICK]
    bench.folder.mkdir(parents=True, exist_ok=True)
    os.environ["BENCH_LOG"] = str(bench.folder / "commands.log")

    hardware = (
        torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} {platform.machine()} cores"
    )
    print(f"{mode} mode on {hardware}, torch {torch.__version__}, MONAI {monai.__version__}. All scans are simulated.")
    print(f"Commands are timed {'with' if bench.mode.start_up else 'without'} start-up, and log to commands.log.")
    print(f"Floors are at {bench.rate / 1e9:.0f} GFLOP/s.\n", flush=True)
    records = []
    for part in parts:
        for row in PARTS[part](bench):
            print(row, flush=True)
            records.append(row.record() | {"mode": mode, "hardware": hardware})
            write_json(bench.folder / "results.json", records)
    print(f"\n{bench.folder / 'results.json'}")


if __name__ == "__main__":
    fire.Fire(main)
