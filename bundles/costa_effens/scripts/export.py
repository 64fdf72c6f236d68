"""The efficient ensemble in TorchScript and ONNX, where each call still draws a member."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn


def random_picks(submodels: int, layers: int) -> Tensor:
    """From `rand`, which every ONNX runtime has."""
    return (torch.rand(layers) * submodels).long().clamp_max(submodels - 1)


class ScriptableMembers(nn.Module):
    """A `VesselEnsemble`'s trace, since few backbones script, with the same call."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.submodels, self.layers = network.selector.submodels, network.selector.layers
        image = torch.zeros(1, 1, *[2 * network.size_multiple] * 3, device=next(network.parameters()).device)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # About the norms' checks of their input's size
            self.traced = torch.jit.trace(network, (image, image.new_zeros(self.layers).long()), check_trace=False)

    def forward(self, image: Tensor, picks: Tensor | None = None) -> Tensor:
        if picks is None:
            picks = random_picks(self.submodels, self.layers)
        return self.traced(image, picks.to(image.device))
