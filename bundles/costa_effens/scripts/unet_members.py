"""Many members of the `unet` backbone on one window, with the work that they share done once."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from uqseg.kernels import cell_kernel, channels_last, convolve, enlarge, instance_norm_, spread_cells

from .selector import LayerSelector

Picks = tuple[int, ...]


class UNetMembers(nn.Module):
    """Gives each member's vessel logit minus its background logit, (batch, 1, x, y, z), without gradients.

    - Members whose first picks are equal share those layers' outputs.
    - The last layer is linear in its skip connection, so that half depends only on the first pick and the last.
    - Instance norm cancels the biases before it.

    It holds a copy of the weights, so make it again after they change.
    """

    def __init__(self, selector: LayerSelector) -> None:
        super().__init__()
        layers: list[Any] = [choice.copies for choice in selector.choices]
        self._bottom = len(layers) // 2
        self._eps = next(part.eps for part in selector.modules() if isinstance(part, nn.InstanceNorm3d))
        self._slope = next(part.negative_slope for part in selector.modules() if isinstance(part, nn.LeakyReLU))
        self._kernels = [[channels_last(copy.weight.detach()) for copy in copies] for copies in layers[:-1]]
        skipped = layers[0][0].out_channels
        self._last = [
            (*map(cell_kernel, copy.weight.detach().diff(dim=1).tensor_split([skipped])), copy.bias.detach().diff())
            for copy in layers[-1]
        ]

    def forward(self, window: Tensor) -> Tensor:
        """The first sub-model, which is the whole of a deterministic network."""
        return next(self.members(window, [(0,) * (2 * self._bottom + 1)]))

    def members(self, window: Tensor, members: Sequence[Picks]) -> Iterator[Tensor]:
        # A layer's output is kept under the picks up to it, until no later member reads it.
        last_use: dict[Any, int] = {}
        new_layers = []
        for index, picks in enumerate(members):
            new_layers.append([layer for layer in range(len(self._kernels)) if picks[: layer + 1] not in last_use])
            keys: list[Any] = [key for layer in new_layers[-1] for key in self._inputs(layer, picks)]
            keys += [picks[:-1], _skip_key(picks), *([] if _skip_key(picks) in last_use else [picks[:1]])]
            last_use |= dict.fromkeys(keys, index)
        kept: dict[Any, Tensor] = {(): window}
        for index, picks in enumerate(members):
            for layer in new_layers[index]:
                kept[picks[: layer + 1]] = self._layer(layer, picks, kept)
            margin = self._margin(picks, kept)
            kept = {key: value for key, value in kept.items() if last_use[key] > index}
            yield margin

    def _inputs(self, layer: int, picks: Picks) -> list[Picks]:
        """A decoder layer's skip connection comes first."""
        return [picks[:layer]] if layer <= self._bottom else [picks[: 2 * self._bottom - layer + 1], picks[:layer]]

    def _layer(self, layer: int, picks: Picks, kept: dict[Any, Tensor]) -> Tensor:
        inputs, kernel = [kept[key] for key in self._inputs(layer, picks)], self._kernels[layer][picks[layer]]
        if layer <= self._bottom:
            output = convolve(inputs[0], kernel, stride=1 if layer == self._bottom else 2)
        else:
            output = enlarge(torch.cat(inputs, 1), kernel)
        return leaky_relu_(instance_norm_(output, self._eps), self._slope)

    def _margin(self, picks: Picks, kept: dict[Any, Tensor]) -> Tensor:
        for_skip, for_below, bias = self._last[picks[-1]]
        if _skip_key(picks) not in kept:
            kept[_skip_key(picks)] = convolve(kept[picks[:1]], for_skip).float().add_(bias)
        return spread_cells(convolve(kept[picks[:-1]], for_below).float().add_(kept[_skip_key(picks)]))


def _skip_key(picks: Picks) -> tuple[str, int, int]:
    return "skip", picks[0], picks[-1]
