"""The arithmetic floor: some work's multiplications and additions, at the best rate that this machine reaches."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from uqseg.kernels import channels_last


def clock(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def operations(work: Callable[[], Any]) -> int:
    """Those of the convolutions and matrix products. torch's counter does not know oneDNN's calls."""

    def convolution(features: Any, kernel: Any, *_: Any, out_shape: Any, **__: Any) -> int:
        return 2 * math.prod(out_shape) * math.prod(kernel[1:])

    def transposed(features: Any, kernel: Any, *_: Any, **__: Any) -> int:
        return 2 * math.prod(features) * math.prod(kernel[1:])

    formulas = {}
    if torch.backends.mkldnn.is_available():
        formulas = {
            torch.ops.aten.mkldnn_convolution: convolution,
            torch.ops.mkldnn._convolution_pointwise: convolution,
            torch.ops.mkldnn._convolution_transpose_pointwise: transposed,
        }
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        work()
    return counter.get_total_flops()


def best_rate(device: str) -> float:
    """Operations a second, in the better of a large matrix product and a large convolution."""
    side, kind = (8192, torch.float16) if device == "cuda" else (1536, torch.float32)
    matrix, features, kernel = (
        channels_last(torch.randn(shape, device=device, dtype=kind))
        for shape in ((side, side), (1, 128, side // 16, side // 16), (256, 128, 3, 3))
    )
    rates = []
    for work in (lambda: matrix @ matrix, lambda: torch.conv2d(features, kernel)):
        count = operations(work)
        for _ in range(10):
            started = clock(device)
            work()
            rates.append(count / (clock(device) - started))
    return max(rates)
