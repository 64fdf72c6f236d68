"""The 3D U-Net with half of the original's widths."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def _block(inputs: int, width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, width):
        layers += [nn.Conv3d(channels, width, 3, padding=1), nn.InstanceNorm3d(width), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class HalfUNet(nn.Module):
    """Double convolutions, max-pooling and transposed convolutions. MONAI's `BasicUNet` is fixed at five levels."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        upward = list(pairwise(reversed(widths)))
        self.encoder = nn.ModuleList(_block(inputs, width) for inputs, width in pairwise([1, *widths]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(below, width, 2, stride=2) for below, width in upward)
        self.decoder = nn.ModuleList(_block(2 * width, width) for _, width in upward)
        self.head = nn.Conv3d(widths[0], 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for block in self.encoder:
            levels.append(block(nn.functional.max_pool3d(levels[-1], 2) if levels else image))
        features = levels.pop()
        for enlarge, block in zip(self.enlarge, self.decoder, strict=True):
            features = block(torch.cat([levels.pop(), enlarge(features)], 1))
        return self.head(features)
