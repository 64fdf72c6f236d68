"""Training a network, or the members of a deep ensemble one after another, with one trainer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch

from .. import parallel
from ..console import log
from ..files import digest
from ..network import members_of
from ..options import as_flag
from ..runtime import timed_kernels
from .checkpoints import Checkpoints
from .data_parallel import share_gradients
from .saver import ModelSaver
from .unlabelled import LabelledOnly

_SEED_STEP = 1_000_003  # So that a member never repeats the first member of a run with the next seed.


@timed_kernels()
def train_members(trainer: Any, handlers: Sequence[Any], seed: int, resume: Any = False) -> None:
    """Train each member that is not finished. The first is the network that training without an ensemble gives.

    Args:
        handlers: the trainer's, with a `ModelSaver`. Each member gets their `lr_scheduler`s afresh, and checkpoints
            hold those and the handlers that have a `state_dict`.
        resume: go on from the last checkpoint of this same run.
    """
    network, loader, loss = trainer.network, trainer.data_loader, trainer.loss_function
    if getattr(loader, "partly_labelled", False):
        trainer.loss_function = LabelledOnly(loss)
    share_gradients(trainer)
    saver = next((handler for handler in handlers if isinstance(handler, ModelSaver)), None)
    if saver is None:  # A user's own handlers save what they like.
        _part_ways(seed)
        trainer.run()
        return

    parts = [trainer.optimizer, *(handler.lr_scheduler for handler in handlers if hasattr(handler, "lr_scheduler"))]
    fresh = [deepcopy(part.state_dict()) for part in parts]
    training = {
        "loss": loss,
        "augmentation": getattr(trainer.prepare_batch, "steps", None),
        "optimizer": [type(trainer.optimizer).__name__, trainer.optimizer.defaults],
        "schedule": fresh[1:],
        "length": [trainer.state.max_epochs, trainer.state.epoch_length],
    } | ({"processes": parallel.size()} if parallel.size() > 1 else {})
    inferers = [getattr(part, "inferer", None) for part in (saver.validator, *handlers)]
    finished = saver.take_finished(training, list(filter(None, inferers)), even_alone=as_flag(resume))
    identity = saver.identity | {"processes": digest(parallel.size())} | {k: digest(v) for k, v in training.items()}
    stateful = [network, *parts, *(handler for handler in handlers if hasattr(handler, "state_dict"))]
    checkpoints = Checkpoints(saver.folder, trainer, identity, stateful, saver.settings)
    checkpoints.open(finished, resume=as_flag(resume))
    if finished:
        log.info(f"{len(finished)} of {saver.recipe.members} members are already trained.")
        saver.save_if_complete()

    starts = members_of(saver.init.load_network(type(network))) if saver.init else []
    for member in sorted(set(range(saver.recipe.members)) - finished):
        if member:
            loader.seed = seed + member * _SEED_STEP
            torch.manual_seed(loader.seed)
            network.load_state_dict(type(network)(**network.architecture).state_dict())
            for part, state in zip(parts, fresh, strict=True):
                part.load_state_dict(deepcopy(state))
        if starts:
            network.start_from(starts[member % len(starts)])
        _part_ways(seed + member * _SEED_STEP)
        trainer.state.member, trainer.state.members = member, saver.recipe.members
        trainer.state.epoch = loader.epoch = checkpoints.epochs_done(member)
        trainer.state.iteration = trainer.state.epoch * trainer.state.epoch_length
        trainer.run()
    checkpoints.remove()


def _part_ways(seed: int) -> None:
    """Processes start from equal weights, and then each draws its own augmentation, dropout and layers."""
    if parallel.rank():
        torch.manual_seed(hash((seed, parallel.rank())))
