"""What both bundles' networks have in common."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from .errors import UqsegError


class Network(nn.Module):
    """A network that can be rebuilt from its record, and that loads all of its weights or none.

    Args:
        architecture: the keyword arguments that build this network again.
        size_multiple: every side of an input must be a multiple of this.
    """

    def __init__(self, *, architecture: Mapping[str, Any], size_multiple: int) -> None:
        super().__init__()
        self.architecture = dict(architecture)
        self.size_multiple = size_multiple

    def check_sizes(self, **sizes: Sequence[int]) -> None:
        least = 2 * self.size_multiple  # Normalisation needs more than one value at the coarsest level.
        for option, size in sizes.items():
            if any(side % self.size_multiple or side < least for side in size):
                raise UqsegError(
                    f"--{option} is {list(size)}, but this network needs multiples of {self.size_multiple}, "
                    f"from {least} up."
                )

    def for_sampling(self) -> nn.Module:
        """A module that gives the same probabilities sooner, in eval mode and until the weights change.

        For two classes it may give only the logits' difference.
        """
        return self

    def start_from(self, trained: nn.Module) -> None:
        self.load_state_dict(trained.state_dict())

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Load strictly whatever the caller asks, since MONAI Label asks for loose loading."""
        wanted = {name: tensor.shape for name, tensor in self.state_dict().items()}
        given = {name: getattr(tensor, "shape", None) for name, tensor in state_dict.items()}
        if misfits := sorted(name for name in wanted | given if wanted.get(name) != given.get(name)):
            raise UqsegError(
                f"The weights do not fit the network: {len(misfits)} tensors are missing, extra or of "
                f"another shape, such as {misfits[0]}."
            )
        if not all(tensor.isfinite().all() for tensor in state_dict.values()):
            raise UqsegError("The weights hold values that are not finite.")
        return super().load_state_dict(state_dict, strict=True, assign=assign)


class Ensemble(Network):
    """Networks of one architecture that were trained apart. Its logits are the log of their mean probabilities."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        first = members[0]
        super().__init__(
            architecture=getattr(first, "architecture", {}), size_multiple=getattr(first, "size_multiple", 1)
        )
        self.members = nn.ModuleList(members)

    @staticmethod
    def joined(members: Sequence[Mapping[str, Tensor]]) -> Mapping[str, Tensor]:
        """The state dictionary of some members' ensemble. One network needs no ensemble around it."""
        if len(members) == 1:
            return members[0]
        return {f"members.{i}.{name}": value for i, member in enumerate(members) for name, value in member.items()}

    def forward(self, image: Tensor) -> Tensor:
        logs = torch.stack([member(image).log_softmax(1) for member in self.members])
        return logs.logsumexp(0) - math.log(len(self.members))

    def __prepare_scriptable__(self) -> nn.Module:
        return deepcopy(self)  # torch would put the members' scriptable forms in their place.


def weights_hash(network: nn.Module) -> str:
    """Of the network in use, which a user's config may have put in place of the model's."""
    state = hashlib.sha256()
    for tensor in network.state_dict().values():
        state.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()


def members_of(network: nn.Module) -> list[nn.Module]:
    return list(network.members) if isinstance(network, Ensemble) else [network]


def for_sampling(network: nn.Module) -> nn.Module:
    return network.for_sampling() if isinstance(network, Network) else network
