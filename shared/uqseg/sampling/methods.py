"""Uncertainty methods. A method is only a source of samples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd

from ..errors import UqsegError

# Yields the logits (batch, classes, ...) of each sample of a batch, in the same order for every batch.
Sampler = Callable[[Tensor], Iterator[Tensor]]


class Method:
    """One pass of the network: the baseline, and the class that other methods extend."""

    name = "baseline"

    def __init__(self, samples: int = 1) -> None:
        self.samples = samples

    def check(self, network: nn.Module) -> None:
        """Refuse a network that cannot serve this method, and name the training option that it lacks."""

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        """Set up the sampling of one scan. The network is in eval mode, and torch's generators are freshly seeded."""
        yield lambda batch: (network(batch) for _ in range(self.samples))


class MCDropout(Method):
    """Passes with the dropout layers live. Batch norm stays frozen."""

    name = "mc_dropout"

    def check(self, network: nn.Module) -> None:
        if not _dropouts(network):
            raise UqsegError("--method mc_dropout needs dropout. Train with --dropout 0.1, or use --method baseline.")

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        layers = _dropouts(network).train()
        try:
            with super().sampler(network) as sample:
                yield sample
        finally:
            layers.eval()


def _dropouts(network: nn.Module) -> nn.ModuleList:
    return nn.ModuleList(layer for layer in network.modules() if isinstance(layer, _DropoutNd) and layer.p > 0)
