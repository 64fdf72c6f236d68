"""Dropout whose masks cost next to nothing on a CPU."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_MASKS_IN_A_TABLE = 1 << 20


class Dropout(nn.Dropout):
    """On a CPU, each mask is cut from a random place in a table of independent draws."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)
        self.cut: Any = None

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        if input.is_cuda or torch.jit.is_scripting():
            return nn.functional.dropout(input, self.p)
        return input * self._scaled_mask(input)

    @torch.jit.unused
    def _scaled_mask(self, like: Tensor) -> Tensor:
        if self.cut is None:
            return _draw(like, like.shape, self.p)
        batch, rows, box = self.cut
        scale = (box[0].stop - box[0].start) // like.shape[2]
        whole = _draw(like, (batch[0], like.shape[1], *(side // scale for side in batch[2:])), self.p)
        part = whole[(slice(None), slice(None), *(slice(side.start // scale, side.stop // scale) for side in box))]
        return part if len(rows) == len(part) else part[rows]


@contextmanager
def cut_from(
    layers: Iterable[nn.Module], batch: Sequence[int], rows: list[int], box: Sequence[slice]
) -> Iterator[None]:
    """Tell dropout layers that the input is this box of these rows of a batch, so that it gets that batch's masks."""
    own = [layer for layer in layers if isinstance(layer, Dropout)]
    for layer in own:
        layer.cut = batch, rows, box
    try:
        yield
    finally:
        for layer in own:
            layer.cut = None


def _draw(like: Tensor, shape: Sequence[int], p: float) -> Tensor:
    """A mask of any shape, laid out as `like` is."""
    last = like.ndim > 2 and like.stride(1) == 1
    stored = torch.Size((shape[0], *shape[2:], shape[1]) if last else shape)
    start = int(torch.randint(_MASKS_IN_A_TABLE, (), device="cpu"))
    mask = _table(p, 1 << (stored.numel() - 1).bit_length())[start : start + stored.numel()].view(stored)
    return (mask.movedim(-1, 1) if last else mask).to(like.dtype)


@lru_cache(maxsize=16)
def _table(p: float, size: int) -> Tensor:
    draws = np.random.default_rng(size).random(size + _MASKS_IN_A_TABLE, np.float32)
    with torch.inference_mode(False):
        return torch.from_numpy(draws).ge_(p).div_(1 - p)
