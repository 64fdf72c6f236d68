"""The efficient ensemble: M copies of each layer of a backbone, of which every pass picks one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.conv import _ConvNd

from uqseg.console import log

_INSTANCE_NORMS = {1: nn.InstanceNorm1d, 2: nn.InstanceNorm2d, 3: nn.InstanceNorm3d}


class Choice(nn.Module):
    """Stands where the backbone had one module, and runs the picked sub-model's copy of it."""

    def __init__(self, copies: Sequence[nn.Module], layer: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copies)
        self.layer = layer
        self.picked: Any = 0

    def forward(self, features: Tensor) -> Tensor:
        if not isinstance(self.picked, Tensor):
            return self.copies[self.picked](features)
        # An export would keep only the branch that it saw, so there the weights are looked up.
        module = copy(self.copies[0])
        module._parameters = {
            name: None if first is None else self._looked_up(name) for name, first in module._parameters.items()
        }
        return module.forward(features)

    def _looked_up(self, name: str) -> Any:
        weights = torch.stack([getattr(module, name) for module in self.copies])
        return weights.index_select(0, self.picked.reshape(1).to(weights.device))[0]


class LayerSelector(nn.Module):
    """Wraps a backbone so that each pass picks a sub-model for each layer, uniformly and for the whole batch.

    A layer is a convolution or linear module, with the norms and activations that run after it. Parameters that a
    backbone keeps outside its leaf modules are shared by all members.

    Args:
        build: makes one backbone, with fresh initial weights.
        example: an input that the backbone accepts, which shows the order in which its modules run.
    """

    def __init__(self, build: Callable[[], nn.Module], submodels: int, example: Tensor) -> None:
        super().__init__()
        backbones = [build() for _ in range(submodels)]
        replaced = [_replace_batch_norms(backbone, example.ndim - 2) for backbone in backbones if submodels > 1]
        if any(replaced):
            log.warning("Instance norm takes the place of batch norm, whose statistics would mix the members.")
        layer_of = _layers(backbones[0], example)
        self.backbone = backbones[0]
        self.submodels = submodels
        self.in_use = submodels  # A pass picks among the first so many.
        self.draws_members = submodels > 1
        self.layers = max(layer_of.values()) + 1
        self.choices: list[Choice] = []  # In the order in which they run.
        self._fixed = False
        for name, layer in layer_of.items():
            self.choices.append(Choice([backbone.get_submodule(name) for backbone in backbones], layer))
            self.backbone.set_submodule(name, self.choices[-1])

    @property
    def picks(self) -> list[int]:
        """The sub-model of each layer in the last pass."""
        picked = {choice.layer: choice.picked for choice in self.choices}
        return [picked[layer] for layer in range(self.layers)]

    @contextmanager
    def member(self, picks: Sequence[int] | Tensor) -> Iterator[None]:
        """Make every pass in this block use one member, given as the sub-model of each layer."""
        self._pick(picks)
        self._fixed = True
        try:
            yield
        finally:
            self._fixed = False
            if isinstance(picks, Tensor):  # A module may keep no tensor of an export's.
                self._pick([0] * self.layers)

    def first_member(self) -> AbstractContextManager[None]:
        return self.member([0] * self.layers)

    def copy_first_submodel(self) -> None:
        for choice in self.choices:
            for other in choice.copies[1:]:
                other.load_state_dict(choice.copies[0].state_dict())

    def _pick(self, picks: Sequence[int] | Tensor) -> None:
        for choice in self.choices:
            choice.picked = picks[choice.layer]

    def forward(self, image: Tensor) -> Any:
        if not self._fixed:
            self._pick(torch.randint(self.in_use, (self.layers,), device="cpu").tolist())
        return self.backbone(image)


def _replace_batch_norms(backbone: nn.Module, spatial_dims: int) -> int:
    norms = {name: module for name, module in backbone.named_modules() if isinstance(module, _BatchNorm)}
    for name, norm in norms.items():
        backbone.set_submodule(name, _INSTANCE_NORMS[spatial_dims](norm.num_features, norm.eps, affine=norm.affine))
    return len(norms)


def _layers(backbone: nn.Module, example: Tensor) -> dict[str, int]:
    """The layer of each leaf module that has parameters, by name."""
    names = {
        module: name
        for name, module in backbone.named_modules()
        if not any(True for _ in module.children()) and any(True for _ in module.parameters())
    }
    order: list[nn.Module] = []
    hooks = [module.register_forward_pre_hook(lambda module, _: order.append(module)) for module in names]
    was_training = backbone.training
    with torch.no_grad():
        backbone.eval()(example)
    backbone.train(was_training)
    for hook in hooks:
        hook.remove()

    layer_of, started = {}, 0
    for module in dict.fromkeys(order):
        started += isinstance(module, _ConvNd | nn.Linear)
        layer_of[names[module]] = max(started - 1, 0)
    return layer_of
