"""Where and in what precision networks run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import nn

from . import parallel
from .console import log, progress
from .errors import UqsegError, causes
from .kernels import use_fast_kernels
from .options import as_flag

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runtime:
    """A device that exists, and whether mixed precision applies on it.

    Args:
        distributed: join the other processes of torchrun; `auto` does so if there are any.
    """

    def __init__(self, device: Any, amp: Any, distributed: Any = False) -> None:
        try:
            self.device = torch.device(str(device))
        except RuntimeError as error:
            raise UqsegError(f"--device is {device!r}, but must be cpu, cuda, or a GPU such as cuda:1.") from error
        gpus = torch.cuda.device_count()
        on_gpu = self.device.type == "cuda" and (self.device.index or 0) < gpus
        if not on_gpu and self.device.type != "cpu":
            raise UqsegError(f"--device is {device}, but torch sees {gpus} CUDA GPUs. Leave it out, or use cpu.")
        self.device = parallel.join(distributed, self.device)
        self.amp = on_gpu and (amp if amp == "bf16" else as_flag(amp))

    def place(self, network: nn.Module) -> nn.Module:
        use_fast_kernels(network.to(self.device), self.device)
        return network

    def start_training(self, seed: int) -> None:
        torch.manual_seed(seed)


@contextmanager
def timed_kernels() -> Iterator[None]:
    """Training repeats one patch size, so timing cuDNN's kernels once pays. Prediction has too many sizes."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def amp_type(amp: Any) -> torch.dtype | None:
    """The type that the `amp` option lets a network compute in on a GPU."""
    if amp == "bf16":
        return torch.bfloat16
    return torch.float16 if as_flag(amp) else None


def first_that_fits(*ways: Callable[[], Result]) -> Result:
    """The result of the first way that does not run out of GPU memory."""
    for way in ways[:-1]:
        try:
            return way()
        except RuntimeError as error:
            # MONAI's Compose wraps what a transform raises.
            if not any(isinstance(cause, torch.OutOfMemoryError) for cause in causes(error)):
                raise
            log.info("The GPU's memory is full, so more of this scan's work moves to the CPU.")
    return ways[-1]()


def cpu_copy(network: nn.Module) -> nn.Module:
    """Made without a second copy on the GPU."""
    copies: dict[int, Any] = {id(buffer): buffer.cpu() for buffer in network.buffers()}
    copies |= {id(weights): nn.Parameter(weights.detach().cpu()) for weights in network.parameters()}
    return deepcopy(network, copies)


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


def ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1) -> Iterator[Result]:
    """Map `work` over `items` in some threads, which make the next results while the caller uses this one."""
    if not threads:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def few_threads() -> int:
    return min(os.cpu_count() or 1, 4)


def for_each_scan(work: Callable[[int], Result], count: int, title: str) -> list[Result]:
    """Call `work` with each index, in a few threads and under a progress bar."""
    with ThreadPoolExecutor(few_threads()) as pool:
        return list(progress(pool.map(work, range(count)), title=title, unit="scan", total=count, leave=False))
