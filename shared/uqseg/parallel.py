"""Several processes under torchrun. With one process, everything here does the obvious."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from .errors import UqsegError
from .options import as_flag

Value = TypeVar("Value")
_PATIENCE = timedelta(days=2)  # A process that has finished its cases waits this long for the others.
_joined = False  # A program may have a process group of its own, and run workflows apart from it.


def join(distributed: Any, device: torch.device) -> torch.device:
    """Join the processes that torchrun started, and return this one's device."""
    global _joined
    _joined = False
    launched = {"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys()
    if not (launched if distributed == "auto" else as_flag(distributed)):
        return device
    if not launched:
        raise UqsegError("--distributed needs torchrun. Start this with: torchrun --nproc_per_node N -m ...")
    if device.type == "cuda":
        if device.index is None:
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if (device.index or 0) >= torch.cuda.device_count():
            raise UqsegError(f"torchrun started more processes than the {torch.cuda.device_count()} GPUs. Start fewer.")
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        atexit.register(_leave)
    _joined = True
    return device


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def size() -> int:
    return dist.get_world_size() if _joined else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def gathered(value: Value) -> list[Value]:
    """Every process's value, in the order of their ranks."""
    if size() == 1:
        return [value]
    values: list[Any] = [None] * size()
    dist.all_gather_object(values, value)
    return values


def from_first(work: Callable[[], Value]) -> Value:
    """Only the first process does the work, since machines need share no disk. All get its result or its refusal."""
    if size() == 1:
        return work()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = work()
        except UqsegError as error:
            outcome[1] = str(error)
    dist.broadcast_object_list(outcome)
    if outcome[1]:
        raise UqsegError(outcome[1])
    return outcome[0]
