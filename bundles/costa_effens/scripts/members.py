"""The efficient ensemble as an uncertainty method."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from uqseg.errors import UqsegError
from uqseg.network import members_of
from uqseg.sampling.methods import Method, Sampler

from .selector import LayerSelector


class EfficientEnsemble(Method):
    """Members are drawn once for a scan, so every window of a sample comes from the same one."""

    name = "efficient_ensemble"

    def check(self, network: nn.Module) -> None:
        if _selector(network).submodels == 1:
            raise UqsegError(f"--method {self.name} needs sub-models. Train with --submodels 3, or use baseline.")
        if len(members_of(network)) > 1:
            raise UqsegError(f"--method {self.name} draws its members from one network. Train with --members 1.")

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        selector = _selector(network)
        members = torch.randint(selector.submodels, (self.samples, selector.layers), device="cpu").tolist()

        def sample(batch: Tensor) -> Iterator[Tensor]:
            for picks in members:
                with selector.member(picks):
                    logits = network(batch)
                yield logits

        yield sample


def _selector(network: nn.Module) -> LayerSelector:
    for module in network.modules():
        if isinstance(module, LayerSelector):
            return module
    raise UqsegError("This method needs a network that is wrapped in a LayerSelector.")
