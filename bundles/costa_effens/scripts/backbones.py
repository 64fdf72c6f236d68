"""The backbones, and the network that the bundle trains."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from monai.networks.nets import UNet
from torch import Tensor, nn

from uqseg.network import Network
from uqseg.options import as_flag, choose

from .selector import LayerSelector


def unet(widths: Sequence[int], affine_norm: bool) -> nn.Module:
    strides, norm = [2] * (len(widths) - 1), ("instance", {"affine": affine_norm})
    return UNet(3, 1, 2, channels=widths, strides=strides, act="leakyrelu", norm=norm)


BACKBONES: dict[str, Callable[[Sequence[int], bool], nn.Module]] = {"unet": unet}


class VesselEnsemble(Network):
    """From volumes (batch, 1, x, y, z) to the logits of background and vessel, by a random member.

    Args:
        affine_norm: give each instance norm a learned scale and shift, which the paper's network lacks.
    """

    def __init__(
        self,
        backbone: str = "unet",
        widths: Sequence[int] = (32, 64, 128, 256),
        submodels: int = 3,
        affine_norm: Any = False,
    ) -> None:
        affine = as_flag(affine_norm)
        super().__init__(
            architecture={"backbone": backbone, "widths": list(widths), "submodels": submodels, "affine_norm": affine},
            size_multiple=2 ** (len(widths) - 1),
        )
        build = partial(choose("backbone", backbone, BACKBONES), widths, affine)
        self.selector = LayerSelector(build, submodels, example=torch.zeros(1, 1, *[2 * self.size_multiple] * 3))

    def forward(self, image: Tensor) -> Tensor:
        return self.selector(image)
