"""Adding the error head to a trained network, which stays frozen."""

from collections.abc import Sequence
from typing import Any

from uqseg.errors import UqsegError
from uqseg.model import Model, open_model
from uqseg.network import Network, members_of

from .heads import ErrorPrediction
from .unet import UNet


def open_base(base_dir: Any, method: str, members: int, init_dir: Any = None) -> Model | None:
    if base_dir is None:
        return None
    if init_dir is not None:
        raise UqsegError("--base_dir freezes a model and --init_dir fine-tunes one. Give only one of them.")
    if method != ErrorPrediction.name or members > 1:
        raise UqsegError("--base_dir adds an error head to one network. Use it with --method error_prediction alone.")
    return open_model(base_dir, "retouch_uq")


def unet_to_train(
    out_channels: int,
    widths: Sequence[int],
    dropout: float,
    learned_map: str,
    base: Model | None = None,
    whole: Model | None = None,
) -> Network:
    """A new U-Net; the first network of `base`, frozen, with a new head; or all of `whole`, as it was trained."""
    if whole:
        return whole.load_network(UNet)
    if base is None:
        return UNet(out_channels, widths, dropout, learned_map)
    architecture: dict[str, Any] = base.architecture | {"learned_map": learned_map}
    network = UNet(**architecture)
    trained = members_of(base.load_network(UNet))[0].state_dict()
    kept = {name: value for name, value in trained.items() if not name.startswith("uncertainty_head.")}
    network.load_state_dict(network.state_dict() | kept)
    network.freeze_all_but_the_uncertainty_head()
    return network
