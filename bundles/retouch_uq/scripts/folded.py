"""The U-Net's layers in the form that sampling uses."""

from typing import Any

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from uqseg.kernels import channels_last, convolve


class FoldedPair(nn.Module):
    """A block's two convolutions, each with its frozen batch norm and its ReLU in the one kernel call.

    Args:
        remember: an input that comes again, as the B-scan does with each dropout sample, gets the last output.
    """

    def __init__(self, block: nn.Sequential, *, remember: bool) -> None:
        super().__init__()
        self.remember = remember
        self._last: tuple[Any, Any] = (None, None)
        self._layers = []
        layers: list[Any] = list(block)
        for convolution, norm in (layers[0:2], layers[3:5]):
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            kernel, bias = fuse_conv_bn_weights(convolution.weight, None, *statistics)
            self._layers.append((channels_last(kernel.detach()), bias.detach()))

    def forward(self, features: Tensor) -> Tensor:
        if features is self._last[0]:
            return self._last[1]
        output = features
        for kernel, bias in self._layers:
            output = convolve(output, kernel, bias, relu=True)
        if self.remember:
            self._last = features, output
        return output
