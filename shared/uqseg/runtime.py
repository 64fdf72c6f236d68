"""Where and in what precision networks run."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .console import progress
from .errors import UqsegError
from .options import as_flag

Item = TypeVar("Item")
Result = TypeVar("Result")


class _OneWindowConv3d(nn.Conv3d):
    """For a lone small window, torch passes oneDNN over for a kernel that is three times slower."""

    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1 or input.is_cuda or input.dtype != torch.float32:
            return super().forward(input)
        padding: Any = self.padding
        return torch.mkldnn_convolution(input, self.weight, self.bias, padding, self.stride, self.dilation, self.groups)


class Runtime:
    """A device that exists, and whether mixed precision applies on it."""

    def __init__(self, device: Any, amp: Any) -> None:
        try:
            self.device = torch.device(str(device))
        except RuntimeError as error:
            raise UqsegError(f"--device is {device!r}, but must be cpu, cuda, or a GPU such as cuda:1.") from error
        gpus = torch.cuda.device_count()
        on_gpu = self.device.type == "cuda" and (self.device.index or 0) < gpus
        if not on_gpu and self.device.type != "cpu":
            raise UqsegError(f"--device is {device}, but torch sees {gpus} CUDA GPUs. Leave it out, or use cpu.")
        self.amp = on_gpu and as_flag(amp)

    def place(self, network: nn.Module) -> nn.Module:
        """Move a network to the device, with channels-last kernels; its activations then follow that layout."""
        network.to(self.device)
        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        for parameter in network.parameters():
            if parameter.ndim in layouts:
                parameter.data = parameter.data.to(memory_format=layouts[parameter.ndim])
        if self.device.type == "cpu" and torch.backends.mkldnn.is_available():
            for module in network.modules():
                if type(module) is nn.Conv3d and module.padding_mode == "zeros" and isinstance(module.padding, tuple):
                    module.__class__ = _OneWindowConv3d
        return network

    def start_training(self, seed: int) -> None:
        torch.manual_seed(seed)
        # Training repeats one patch size, so timing cuDNN's kernels once pays.
        torch.backends.cudnn.benchmark = True


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for a block, and leave them as they were."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def one_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map `work` over `items` in a thread, which makes the next result while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        waiting = None
        for item in items:
            started = pool.submit(work, item)
            if waiting:
                yield waiting.result()
            waiting = started
        if waiting:
            yield waiting.result()


def for_each_scan(work: Callable[[int], Result], count: int, title: str) -> list[Result]:
    """Call `work` with each index, in a few threads and under a progress bar."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return list(progress(pool.map(work, range(count)), title=title, unit="scan", total=count, leave=False))
