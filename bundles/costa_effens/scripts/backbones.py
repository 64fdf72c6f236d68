"""The paper's three backbones, and the network that the bundle trains."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from monai.networks import nets
from torch import Tensor, nn

from uqseg.errors import UqsegError
from uqseg.model import Model
from uqseg.network import Network
from uqseg.options import one_of

from .deepvesselnet import deepvesselnet
from .export import ScriptableMembers, random_picks
from .half_unet import HalfUNet
from .selector import LayerSelector
from .unet_members import UNetMembers


def unet(widths: Sequence[int]) -> nn.Module:
    return nets.UNet(3, 1, 2, channels=widths, strides=[2] * (len(widths) - 1), act="leakyrelu", norm="instance")


BACKBONES: dict[str, Any] = {"unet": unet, "deepvesselnet": deepvesselnet, "half_unet": HalfUNet}


class VesselEnsemble(Network):
    """From volumes (batch, 1, x, y, z) to the logits of background and vessel, by a random member.

    Args:
        backbone: one of `BACKBONES`, or with `arguments` the name of a class in `monai.networks.nets`.
        widths: the channels at each level. A MONAI network takes from it only the number of levels.
    """

    def __init__(
        self,
        backbone: str = "unet",
        widths: Sequence[int] = (32, 64, 128, 256),
        submodels: int = 3,
        arguments: dict[str, Any] | None = None,
    ) -> None:
        architecture = {"backbone": backbone, "widths": list(widths), "submodels": submodels}
        super().__init__(
            architecture=architecture | ({"arguments": arguments} if arguments else {}),
            size_multiple=1 if backbone == "deepvesselnet" else 2 ** (len(widths) - 1),
        )
        self.is_unet = backbone == "unet"
        example = torch.zeros(1, 1, *[2 * self.size_multiple] * 3)
        if arguments:
            build = partial(_monai_network, backbone, arguments, example)
        else:
            build = partial(BACKBONES[one_of("backbone", backbone, BACKBONES)], widths)
        self.selector = LayerSelector(build, submodels, example)

    def forward(self, image: Tensor, picks: Tensor | None = None) -> Tensor:
        """`picks` chooses the member, as the sub-model of each of `selector.layers`."""
        if picks is None and (torch.jit.is_tracing() or torch.compiler.is_exporting()):
            picks = random_picks(self.selector.submodels, self.selector.layers)
        if picks is None:
            return self.selector(image)
        with self.selector.member(picks) if self.selector.submodels > 1 else self.selector.first_member():
            return self.selector(image)

    def __prepare_scriptable__(self) -> nn.Module:
        return ScriptableMembers(self)

    def for_sampling(self) -> nn.Module:
        return UNetMembers(self.selector) if self.is_unet else self


def network_to_train(whole: Model | None = None, **architecture: Any) -> Network:
    """A new network, or all of `whole`, as it was trained."""
    return whole.load_network(VesselEnsemble) if whole else VesselEnsemble(**architecture)


def _monai_network(name: str, arguments: dict[str, Any], example: Tensor) -> nn.Module:
    # A model's record names the class, so nothing but a network class of MONAI's may be called.
    kind = getattr(nets, str(name), None)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UqsegError(f"--backbone is {name!r}, but with --backbone_arguments must be in monai.networks.nets.")
    try:
        network = kind(**arguments)
        with torch.no_grad():
            shape = getattr(network(torch.cat([example, example])), "shape", None)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UqsegError(
            f"{name} does not run ({error}). Check --backbone_arguments, and that --widths has one entry a level."
        ) from error
    if shape != (2, 2, *example.shape[2:]):
        raise UqsegError(f"{name} must give one tensor of 2 channels at its input's size. Check --backbone_arguments.")
    return network
