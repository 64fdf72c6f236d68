"""The backbones, and the network that the bundle trains."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from monai.networks.nets import UNet
from torch import Tensor, nn

from uqseg.network import Network
from uqseg.options import choose

from .selector import LayerSelector


def unet(widths: Sequence[int]) -> nn.Module:
    return UNet(3, 1, 2, channels=widths, strides=[2] * (len(widths) - 1), act="leakyrelu", norm="instance")


BACKBONES: dict[str, Callable[[Sequence[int]], nn.Module]] = {"unet": unet}


class VesselEnsemble(Network):
    """From volumes (batch, 1, x, y, z) to the logits of background and vessel, by a random member."""

    def __init__(self, backbone: str = "unet", widths: Sequence[int] = (32, 64, 128, 256), submodels: int = 3) -> None:
        super().__init__(
            architecture={"backbone": backbone, "widths": list(widths), "submodels": submodels},
            size_multiple=2 ** (len(widths) - 1),
        )
        build = partial(choose("backbone", backbone, BACKBONES), widths)
        self.selector = LayerSelector(build, submodels, example=torch.zeros(1, 1, *[2 * self.size_multiple] * 3))

    def forward(self, image: Tensor) -> Tensor:
        return self.selector(image)
