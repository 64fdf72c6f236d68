"""The Muon optimiser for convolutional networks. torch's own takes only 2D weights, and needs torch 2.9."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_SQUARES_DECAY = 0.999


class Muon(torch.optim.Optimizer):
    """Steps each kernel along its orthogonalised momentum, and biases and scales as Adam does.

    Every direction of a kernel then learns at the same pace, which matters when there is time for few steps.
    Parameters without a gradient are left alone.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0, momentum: float = 0.8) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    direction = _direction(parameter.grad, self.state[parameter], group["momentum"])
                    if parameter.ndim > 1:
                        parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(direction, alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any], momentum: float) -> Tensor:
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient))
    state["step"] += 1
    mean = state["mean"].lerp_(gradient, 1 - momentum)
    if gradient.ndim > 1:
        matrix = orthogonalised(gradient.lerp(mean, momentum).flatten(1))
        # This gives the elements about the size that Adam's steps have.
        return matrix.reshape_as(gradient) * 0.2 * max(matrix.shape) ** 0.5
    squares = state.setdefault("squares", torch.zeros_like(gradient)).lerp_(gradient.square(), 1 - _SQUARES_DECAY)
    spread = (squares / (1 - _SQUARES_DECAY ** state["step"])).sqrt()
    return mean / (1 - momentum ** state["step"]) / (spread + 1e-8)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix
