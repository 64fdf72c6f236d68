"""Many members of the `unet` backbone on one window, with the work that they share done once."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from uqseg.kernels import cell_kernel, channels_last, convolve, enlarge, instance_norm_, spread_cells

from .selector import LayerSelector

Picks = tuple[int, ...]


class UNetMembers(nn.Module):
    """Gives each member's vessel logit minus its background logit, (1, 1, x, y, z), without gradients.

    - Members whose first picks are equal share those layers' outputs.
    - A decoder layer is linear in the skip connection, so that half depends only on the encoder's picks and its own.
    - Instance norm cancels the biases before it.

    It holds a copy of the weights, so make it again after they change.
    """

    def __init__(self, selector: LayerSelector) -> None:
        super().__init__()
        layers: list[Any] = [choice.copies for choice in selector.choices]
        self._bottom = len(layers) // 2
        self._eps = next(part.eps for part in selector.modules() if isinstance(part, nn.InstanceNorm3d))
        self._slope = next(part.negative_slope for part in selector.modules() if isinstance(part, nn.LeakyReLU))
        self._encoder = [[channels_last(c.weight.detach()) for c in copies] for copies in layers[: self._bottom + 1]]
        self._biases = [copy.bias.detach().diff() for copy in layers[-1]]
        self._decoder = {}
        for layer in range(self._bottom + 1, len(layers)):
            skipped = layers[self._skip_of(layer)][0].out_channels
            arrange = _margin_kernel if layer == len(layers) - 1 else channels_last
            self._decoder[layer] = [
                [arrange(half) for half in copy.weight.detach().tensor_split([skipped])] for copy in layers[layer]
            ]

    def forward(self, batch: Tensor) -> Tensor:
        """The first sub-model, which is the whole of a deterministic network."""
        return next(self.members(batch, [(0,) * (2 * self._bottom + 1)]))

    def members(self, batch: Tensor, members: Sequence[Picks]) -> Iterator[Tensor]:
        last_use = {key: index for index, picks in enumerate(members) for key in self._keys(picks)}
        kept: dict[Any, Tensor] = {(): batch}
        for index, picks in enumerate(members):
            margin = self._member(picks, kept)
            kept = {key: value for key, value in kept.items() if last_use[key] > index}
            yield margin

    def _skip_of(self, layer: int) -> int:
        return 2 * self._bottom - layer

    def _skip_key(self, picks: Picks, layer: int) -> tuple[Picks, int]:
        return picks[: self._skip_of(layer) + 1], picks[layer]

    def _keys(self, picks: Picks) -> list[Any]:
        """A layer's output is known by the picks up to it."""
        return [*(picks[:end] for end in range(len(picks))), *(self._skip_key(picks, layer) for layer in self._decoder)]

    def _member(self, picks: Picks, kept: dict[Any, Tensor]) -> Tensor:
        last = len(picks) - 1
        for layer, pick in enumerate(picks[:last]):
            if picks[: layer + 1] in kept:
                continue
            if layer <= self._bottom:
                output = convolve(kept[picks[:layer]], self._encoder[layer][pick], stride=1 + (layer < self._bottom))
            else:
                output = self._both_halves(enlarge, picks, layer, kept)
            kept[picks[: layer + 1]] = leaky_relu_(instance_norm_(output, self._eps), self._slope)
        return spread_cells(self._both_halves(convolve, picks, last, kept).float().add_(self._biases[picks[last]]))

    def _both_halves(self, operation: Any, picks: Picks, layer: int, kept: dict[Any, Tensor]) -> Tensor:
        for_skip, for_below = self._decoder[layer][picks[layer]]
        key = self._skip_key(picks, layer)
        if key not in kept:
            kept[key] = operation(kept[key[0]], for_skip)
        return operation(kept[picks[:layer]], for_below).add_(kept[key])


def _margin_kernel(kernel: Tensor) -> Tensor:
    return cell_kernel(kernel.diff(dim=1))
