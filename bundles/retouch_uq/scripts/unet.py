"""The 2D U-Net."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from uqseg.dropout import Dropout
from uqseg.network import Network

from .folded import FoldedPair
from .heads import HEADS


def _block(inputs: int, width: int, dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, width):
        layers += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, Dropout(dropout))


class _Up(nn.Module):
    def __init__(self, below: int, width: int, dropout: float) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(below, width, 2, stride=2)
        self.block = _block(2 * width, width, dropout)

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        return self.block(torch.cat([skip, self.enlarge(below)], 1))


class UNet(Network):
    """From B-scans (batch, 1, depth, lateral) to logits.

    Batch norm follows every 3x3 convolution, and dropout every block but the bottleneck. MONAI's `BasicUNet` drops
    out after each convolution instead, the bottleneck's too.

    Args:
        learned_map: one of `HEADS`, for an uncertainty head. In training mode its channels follow the logits.
    """

    def __init__(
        self,
        out_channels: int,
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        dropout: float = 0.2,
        learned_map: str = "",
    ) -> None:
        architecture = {"out_channels": out_channels, "widths": list(widths), "dropout": dropout}
        super().__init__(
            architecture=architecture | ({"learned_map": learned_map} if learned_map else {}),
            size_multiple=2 ** (len(widths) - 1),
        )
        self.encoder = nn.ModuleList(_block(inputs, width, dropout) for inputs, width in pairwise([1, *widths[:-1]]))
        self.bottleneck = _block(widths[-2], widths[-1], 0.0)
        self.decoder = nn.ModuleList(_Up(below, width, dropout) for below, width in pairwise(reversed(widths)))
        self.head = nn.Conv2d(widths[0], out_channels, 1)
        self.learned_map = learned_map
        self.uncertainty_head: Any = HEADS[learned_map](widths[0], out_channels) if learned_map else None
        self._frozen = False

    def start_from(self, trained: nn.Module) -> None:
        """An uncertainty head that the other lacks stays as it is."""
        weights = trained.state_dict()
        if getattr(trained, "learned_map", "") != self.learned_map:
            weights = {name: value for name, value in weights.items() if not name.startswith("uncertainty_head.")}
        self.load_state_dict(self.state_dict() | weights)

    def freeze_all_but_the_uncertainty_head(self) -> None:
        self.requires_grad_(False).uncertainty_head.requires_grad_(True)
        self._frozen = True

    def train(self, mode: bool = True) -> "UNet":
        # A frozen network must make the errors that it makes in prediction: no dropout, and fixed batch norm.
        super().train(mode and not self._frozen)
        self.training = mode
        return self

    def for_sampling(self) -> nn.Module:
        parts: dict[int, Any] = {id(parameter): parameter for parameter in self.parameters()}
        for block in self.modules():
            if isinstance(block, nn.Sequential):
                pair = FoldedPair(block, remember=block is self.encoder[0])
                parts[id(block)] = nn.Sequential(pair, deepcopy(block[-1]))
        return deepcopy(self, parts).eval()

    def forward(self, image: Tensor) -> Tensor:
        features = self.features(image)
        if self.uncertainty_head is not None and self.training:
            return torch.cat([self.head(features), self.uncertainty_head(features)], 1)
        return self.head(features)

    def features(self, image: Tensor) -> Tensor:
        skips = []
        features = image
        for block in self.encoder:
            skips.append(block(features))
            features = nn.functional.max_pool2d(skips[-1], 2)
        features = self.bottleneck(features)
        for up in self.decoder:
            features = up(features, skips.pop())
        return features
