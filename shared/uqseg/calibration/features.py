"""What a network's first layers make of a scan."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.modules.conv import _ConvNd

from ..network import members_of

_SLICES = 8
_LEAST_FEATURES = 32
_LARGEST_WINDOW = 64
_SMALLEST_SPREAD = 1e-3


class _SeenEnough(Exception):
    pass


class Features:
    """Gives (pieces, features): each channel's mean and log-spread after the first convolutions, for a few pieces.

    These layers see texture, noise and contrast, and little of the disease, which must not make a scan unusual.

    Args:
        patch_size: the network's. With two sides the pieces are slices, and with three, windows around the centre.
        layers: a narrow network gives more.
    """

    def __init__(self, patch_size: Sequence[int], layers: int) -> None:
        self.patch_size = list(patch_size)
        self.layers = layers

    @torch.no_grad()
    def __call__(self, image: Tensor, network: nn.Module) -> np.ndarray:
        """Of an image (1, *grid), by a network in eval mode."""
        network = members_of(network)[0]
        device = next(network.parameters()).device
        found: list[list[Tensor]] = []

        def note(module: nn.Module, inputs: Any, output: Tensor) -> None:
            spread, mean = torch.std_mean(output.float(), tuple(range(2, output.ndim)))
            found[-1].append(torch.cat([mean[0], (spread[0] + _SMALLEST_SPREAD).log()]))
            if len(found[-1]) >= self.layers and len(torch.cat(found[-1])) >= _LEAST_FEATURES:
                raise _SeenEnough

        with ExitStack() as stack:
            for module in network.modules():
                if isinstance(module, _ConvNd):
                    stack.callback(module.register_forward_hook(note).remove)
                elif first_member := getattr(module, "first_member", None):
                    stack.enter_context(first_member())
            for piece in self._pieces(image, getattr(network, "size_multiple", 1)):
                found.append([])
                with suppress(_SeenEnough):
                    network(piece[None].to(device))
        return torch.stack([torch.cat(layers) for layers in found]).cpu().double().numpy()

    def _pieces(self, image: Tensor, multiple: int) -> list[Tensor]:
        if len(self.patch_size) == 2:
            count = min(image.shape[1], _SLICES)
            return [image[:, (2 * index + 1) * image.shape[1] // (2 * count)] for index in range(count)]
        sides = []
        missing: list[int] = []
        for length, patch in zip(image.shape[1:], self.patch_size, strict=True):
            size, middle = min(patch, _LARGEST_WINDOW, length // 2), length // 2
            sides.append([slice(middle - size, middle), slice(middle, middle + size)])
            missing = [0, max(-size % multiple, 2 * multiple - size), *missing]
        return [pad(image[(slice(None), *box)], missing, "replicate") for box in product(*sides)]
