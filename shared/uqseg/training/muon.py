"""The Muon optimiser for convolutional networks. torch's own takes only 2D weights, and needs torch 2.9."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_SQUARES_DECAY = 0.999


class Muon(torch.optim.Optimizer):
    """Steps each kernel along its orthogonalised momentum, and biases and scales as Adam does.

    Every direction of a kernel then learns at the same pace, which matters when there is time for few steps.
    Parameters without a gradient are left alone. They are stepped in lists, since on a GPU each call costs more
    than its arithmetic.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0, momentum: float = 0.8) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            live = [parameter for parameter in group["params"] if parameter.grad is not None]
            for parameter in live:
                if not (state := self.state[parameter]):
                    state.update(step=0, mean=torch.zeros_like(parameter))
                    state.update({} if parameter.ndim > 1 else {"squares": torch.zeros_like(parameter)})
                state["step"] += 1
            if kernels := [parameter for parameter in live if parameter.ndim > 1]:
                self._step_kernels(kernels, group["lr"], group["momentum"], group["weight_decay"])
            if vectors := [parameter for parameter in live if parameter.ndim <= 1]:
                self._step_vectors(vectors, group["lr"], group["momentum"])

    def _averaged(self, parameters: list[Any], name: str, values: Any, decay: float) -> list[Tensor]:
        averages = [self.state[parameter][name] for parameter in parameters]
        torch._foreach_lerp_(averages, values, 1 - decay)
        return averages

    def _step_kernels(self, kernels: list[Any], lr: float, momentum: float, weight_decay: float) -> None:
        gradients = [kernel.grad for kernel in kernels]
        ahead = torch._foreach_lerp(gradients, self._averaged(kernels, "mean", gradients, momentum), momentum)
        torch._foreach_mul_(kernels, 1 - lr * weight_decay)
        for kernel, matrix in zip(kernels, orthogonalised([values.flatten(1) for values in ahead]), strict=True):
            # This gives the elements about the size that Adam's steps have.
            kernel.sub_(matrix.view(kernel.shape), alpha=lr * 0.2 * max(matrix.shape) ** 0.5)

    def _step_vectors(self, vectors: list[Any], lr: float, momentum: float) -> None:
        gradients, steps = [vector.grad for vector in vectors], [self.state[vector]["step"] for vector in vectors]
        means = self._averaged(vectors, "mean", gradients, momentum)
        squares = self._averaged(vectors, "squares", torch._foreach_mul(gradients, gradients), _SQUARES_DECAY)
        spreads = torch._foreach_sqrt(torch._foreach_div(squares, [1 - _SQUARES_DECAY**step for step in steps]))
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_addcdiv_(vectors, means, spreads, [-lr / (1 - momentum**step) for step in steps])


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """The matrices with their singular values pushed towards 1, by five Newton-Schulz steps."""
    tall = [matrix if len(matrix) > matrix.shape[1] else matrix.T for matrix in matrices]
    # Rows of zeros change nothing, so a GPU takes all matrices of one width together.
    alike = defaultdict(list)
    for index, matrix in enumerate(tall):
        alike[matrix.shape[matrix.is_cuda :]].append(index)
    for indices in alike.values():
        batch = pad_sequence([tall[index] for index in indices], batch_first=True)
        batch = batch / (torch.linalg.vector_norm(batch, dim=(1, 2), keepdim=True) + 1e-12)
        batch = batch.half() if batch.is_cuda else batch
        for _ in range(5):
            gram = batch.mT @ batch
            batch = batch.baddbmm(batch, gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
        for index, matrix in zip(indices, batch, strict=True):
            tall[index] = matrix[: len(tall[index])]
    return [new if len(old) > old.shape[1] else new.T for old, new in zip(matrices, tall, strict=True)]
