"""What a method costs on one scan."""

import time
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..console import counted

_SECONDS_TO_TIME = 1.0


class TensorMemory(TorchDispatchMode):
    """The peak size in bytes of the tensors that a block makes.

    A process's own size would not do: it depends on what ran before, and leaves a GPU out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: dict[int, int] = {}

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        given = {id(value.untyped_storage()) for value in args if isinstance(value, Tensor)}
        for value in result if isinstance(result, tuple | list) else [result]:
            if isinstance(value, Tensor) and (key := id(storage := value.untyped_storage())) not in given:
                self._live[key] = storage.nbytes()
                weakref.finalize(storage, self._live.pop, key, None)
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def measure_cost(predict: Callable[[], Any], device: torch.device) -> dict[str, Any]:
    """The run that counts the memory also warms up the runs that are timed. An estimate waits for the GPU."""
    with TensorMemory() as memory:
        predict()
    started, runs = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _SECONDS_TO_TIME or not runs:
        predict()
        runs += 1
    threads = counted(torch.get_num_threads(), "CPU thread")
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else threads
    return {"seconds": seconds / runs, "megabytes": memory.peak / 1e6, "hardware": hardware}
