"""torch's layers, by the kernels that are fastest on channels-last tensors."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def channels_last(tensor: Tensor) -> Tensor:
    """A convolution's output takes this layout from its kernel."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.clone(memory_format=layouts[tensor.ndim]) if tensor.ndim in layouts else tensor


def _for_onednn(features: Tensor) -> bool:
    # oneDNN is called by name, since for a lone small input torch passes it over for a far slower kernel.
    plain = features.is_cpu and features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and torch.backends.mkldnn.is_available()


def convolve(
    features: Tensor, kernel: Tensor, bias: Tensor | None = None, *, stride: int = 1, relu: bool = False
) -> Tensor:
    """A 2D or 3D convolution with a padding of 1, for use without gradients."""
    axes = features.ndim - 2
    if _for_onednn(features):
        ones, activation = [1] * axes, "relu" if relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(
            features, kernel, bias, ones, [stride] * axes, ones, 1, activation, [], ""
        )
    output = (functional.conv2d if axes == 2 else functional.conv3d)(features, kernel, bias, stride, 1)
    return output.relu_() if relu else output


def enlarge(features: Tensor, kernel: Tensor) -> Tensor:
    """A transposed 3x3x3 convolution that doubles each side, for use without gradients."""
    if _for_onednn(features):
        ones = [1, 1, 1]
        return torch.ops.mkldnn._convolution_transpose_pointwise(
            features, kernel, None, ones, ones, [2, 2, 2], ones, 1, "none", [], ""
        )
    return functional.conv_transpose3d(features, kernel, stride=2, padding=1, output_padding=1)


def cell_kernel(transposed: Tensor) -> Tensor:
    """`enlarge`'s kernel as a 2x2x2 convolution's, with a channel for each voxel of a 2x2x2 cell of the output.

    That is twice the arithmetic, but a transposed convolution to one or two channels leaves the vector unit idle.
    """
    # Along each axis, voxel a of cell i takes input i + d through tap a + 1 - 2 d, and tap -1 is zero.
    taps = functional.pad(transposed, (1, 0) * 3).reshape(*transposed.shape[:2], *[2] * 6).flip(2, 4, 6)
    return channels_last(torch.einsum("iouavbwc->oabciuvw", taps).flatten(0, 3))


def spread_cells(cells: Tensor) -> Tensor:
    """From the output of a `cell_kernel`, with a padding of 1, to that of `enlarge`."""
    voxels = cells[:, :, 1:, 1:, 1:].unflatten(1, (-1, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
    return voxels.flatten(6, 7).flatten(4, 5).flatten(2, 3)


def instance_norm_(features: Tensor, eps: float) -> Tensor:
    """Of (batch, channels, x, y, z), without gradients. It may overwrite its input."""
    if features.is_cuda:
        # For one image it equals batch norm, which keeps the layout.
        one = len(features) == 1
        return (
            functional.batch_norm(features, None, None, training=True, eps=eps)
            if one
            else functional.instance_norm(features, eps=eps)
        )
    features = features.contiguous(memory_format=torch.channels_last_3d)
    mean, scale = _mean_and_scale(features, eps)
    return torch.addcmul(-mean * scale, features, scale, out=features)


def _mean_and_scale(features: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Each image's and channel's. Over a whole channels-last image, torch's running sums would lose three digits."""
    planes = features.movedim(1, -1).flatten(2)
    along_x = [torch.batch_norm_update_stats(image, None, None, 0.0) for image in planes]
    means, variances = (
        torch.stack(part).view(len(planes), -1, features.shape[1]) for part in zip(*along_x, strict=True)
    )
    mean = means.mean(1, keepdim=True)
    scale = (variances.add_(means.sub_(mean).square_()).mean(1) + eps).rsqrt()
    return mean.view(len(planes), -1, 1, 1, 1), scale.view(len(planes), -1, 1, 1, 1)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, eps: float) -> Tensor:
        mean, scale = _mean_and_scale(features, eps)
        ctx.save_for_backward(features, mean, scale)
        return (features - mean).mul_(scale)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        features, mean, scale = ctx.saved_tensors
        centred, axes = features - mean, (2, 3, 4)
        along = (centred * gradient).mean(axes, keepdim=True) * scale.square()
        return centred.mul_(-along).add_(gradient).sub_(gradient.mean(axes, keepdim=True)).mul_(scale), None


class _Conv3d(nn.Conv3d):
    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1 or not _for_onednn(input):
            return super().forward(input)
        padding: Any = self.padding
        return torch.mkldnn_convolution(input, self.weight, self.bias, padding, self.stride, self.dilation, self.groups)


class _NarrowEnlarge(nn.ConvTranspose3d):
    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        bias = None if self.bias is None else self.bias.repeat_interleave(8)
        return spread_cells(functional.conv3d(input, cell_kernel(self.weight), bias, padding=1))


class _InstanceNorm3d(nn.InstanceNorm3d):
    """torch's own copies to channels-first, and the layers after it then stay there."""

    def forward(self, input: Tensor) -> Tensor:
        output = _Normalise.apply(input, self.eps)
        return output * self.weight.view(-1, 1, 1, 1) + self.bias.view(-1, 1, 1, 1) if self.affine else output


def _is_narrow_enlarge(layer: nn.ConvTranspose3d) -> bool:
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.output_padding, layer.dilation
    return geometry == tuple((size,) * 3 for size in (3, 2, 1, 1, 1)) and layer.groups == 1 and layer.out_channels <= 2


def use_fast_kernels(network: nn.Module, device: torch.device) -> None:
    """Change how a network computes, and neither what it computes nor its state dictionary."""
    for parameter in network.parameters():
        parameter.data = channels_last(parameter.data)
    for module in network.modules() if device.type == "cpu" else ():
        if type(module) is nn.Conv3d and module.padding_mode == "zeros" and isinstance(module.padding, tuple):
            module.__class__ = _Conv3d
        elif type(module) is nn.InstanceNorm3d and not module.track_running_stats:
            module.__class__ = _InstanceNorm3d
        elif type(module) is nn.ConvTranspose3d and _is_narrow_enlarge(module):
            module.__class__ = _NarrowEnlarge
