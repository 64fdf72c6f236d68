"""DeepVesselNet: cross-hair convolutions at full resolution."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from uqseg.errors import UqsegError

_KERNELS = (3, 5, 5, 3)


class CrossHair(nn.Module):
    """The sum of three convolutions, one in each of the orthogonal planes."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        shapes = [(1, kernel, kernel), (kernel, 1, kernel), (kernel, kernel, 1)]
        self.planes = nn.ModuleList(
            nn.Conv3d(inputs, outputs, (x, y, z), padding=(x // 2, y // 2, z // 2)) for x, y, z in shapes
        )

    def forward(self, features: Tensor) -> Tensor:
        # The first plane runs last, so that the layer selector gives it the norm that follows.
        return self.planes[2](features) + self.planes[1](features) + self.planes[0](features)


def deepvesselnet(widths: Sequence[int]) -> nn.Module:
    if len(widths) != len(_KERNELS):
        raise UqsegError(f"--widths is {list(widths)}, but deepvesselnet takes four, such as 5,10,20,50.")
    layers: list[nn.Module] = []
    for (inputs, outputs), kernel in zip(pairwise([1, *widths]), _KERNELS, strict=True):
        layers += [CrossHair(inputs, outputs, kernel), nn.InstanceNorm3d(outputs, affine=True), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, CrossHair(widths[-1], 2, 1))
