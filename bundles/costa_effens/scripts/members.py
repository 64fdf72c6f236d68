"""The efficient ensemble as an uncertainty method."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from uqseg.errors import UqsegError
from uqseg.network import for_sampling, members_of
from uqseg.options import as_flag
from uqseg.sampling.methods import Method, Sampler

from .selector import LayerSelector
from .unet_members import Picks, UNetMembers


class EfficientEnsemble(Method):
    """Members are drawn once for a scan, so every window of a sample comes from the same one.

    Args:
        balanced: draw a U-Net's members in `balanced_block`s, in place of independently.
    """

    name = "efficient_ensemble"

    def __init__(self, samples: int = 1, balanced: Any = False) -> None:
        super().__init__(samples)
        self.balanced = as_flag(balanced)

    @property
    def least_scouts(self) -> int:
        return 1

    def check(self, network: nn.Module) -> None:
        if _selector(network).submodels == 1:
            raise UqsegError(f"--method {self.name} needs sub-models. Train with --submodels 3, or use baseline.")
        if len(members_of(network)) > 1:
            raise UqsegError(f"--method {self.name} draws its members from one network. Train with --members 1.")

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        selector = _selector(network)
        members, fast = self.draw(network), for_sampling(network)

        def one_by_one(batch: Tensor) -> Iterator[Tensor]:
            for picks in members:
                with selector.member(picks):
                    logits = network(batch)
                yield logits

        yield one_by_one if fast is network else partial(cast(UNetMembers, fast).members, members=members)

    def draw(self, network: nn.Module) -> list[Picks]:
        selector = _selector(network)
        if self.balanced and getattr(members_of(network)[0], "is_unet", False):
            members: list[Picks] = []
            while len(members) < self.samples:
                members += balanced_block(selector.submodels, selector.layers)
            return members[: self.samples]
        drawn = torch.randint(selector.submodels, (self.samples, selector.layers), device="cpu")
        return [tuple(picks) for picks in drawn.tolist()]


def balanced_block(submodels: int, layers: int) -> list[Picks]:
    """M^3 members of a U-Net, each uniformly random, of which every M^2 in a row use each layer's M copies equally.

    They follow M^2 paths up to the first decoder layer, which is most of the work. Those paths are an orthogonal
    array where M is prime: any two of the first M + 1 layers meet in every pair of picks once.
    """
    index = torch.arange(submodels**3, device="cpu")
    first, lap = index % submodels, index // submodels**2
    second = index // submodels + first
    columns = [first, *(second + step * first for step in range(submodels))]
    shared = min(layers // 2 + 2, layers - 1, len(columns) + 1)
    columns += [columns[int(torch.randint(len(columns), (), device="cpu"))]]
    columns = columns[:shared] + [lap + columns[layer % (submodels + 1)] for layer in range(layers - shared)]
    relabelled = [torch.randperm(submodels, device="cpu")[column % submodels] for column in columns]
    return [tuple(picks) for picks in torch.stack(relabelled, 1).tolist()]


def _selector(network: nn.Module) -> LayerSelector:
    for module in network.modules():
        # MONAI Label imports `scripts` anew for each request, so the network's class is not this module's.
        if hasattr(module, "draws_members"):
            return cast(LayerSelector, module)
    raise UqsegError("This method needs a network that is wrapped in a LayerSelector.")
