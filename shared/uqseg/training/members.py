"""Training the members of a deep ensemble, one after another, with one trainer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch

from ..console import log
from .saver import ModelSaver

_SEED_STEP = 1_000_003  # So that a member never repeats the first member of a run with the next seed.


def train_members(trainer: Any, handlers: Sequence[Any], seed: int) -> None:
    """Train each member that is not finished. The first is the network that training without an ensemble gives.

    Args:
        handlers: the trainer's, with a `ModelSaver`. Each member gets their `lr_scheduler`s afresh.
    """
    saver = next((handler for handler in handlers if isinstance(handler, ModelSaver)), None)
    if saver is None:  # A user's own handlers save what they like.
        trainer.run()
        return
    network, loader = trainer.network, trainer.data_loader
    parts = [trainer.optimizer, *(handler.lr_scheduler for handler in handlers if hasattr(handler, "lr_scheduler"))]
    fresh = [deepcopy(part.state_dict()) for part in parts]
    finished = saver.take_finished(
        loss=trainer.loss_function,
        augmentation=getattr(trainer.prepare_batch, "steps", None),
        optimizer=[type(trainer.optimizer).__name__, trainer.optimizer.defaults],
        schedule=fresh[1:],
        length=[trainer.state.max_epochs, trainer.state.epoch_length],
    )
    if finished:
        log.info(f"{len(finished)} of {saver.recipe.members} members are already trained.")
        saver.save_if_complete()
    for member in range(saver.recipe.members):
        if member in finished:
            continue
        if member:
            loader.seed, loader.epoch = seed + member * _SEED_STEP, 0
            torch.manual_seed(loader.seed)
            network.load_state_dict(type(network)(**network.architecture).state_dict())
            for part, state in zip(parts, fresh, strict=True):
                part.load_state_dict(deepcopy(state))
        trainer.state.member, trainer.state.members = member, saver.recipe.members
        trainer.state.epoch = trainer.state.iteration = 0
        trainer.run()
