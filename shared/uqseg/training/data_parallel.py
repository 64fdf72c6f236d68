"""One network, trained by several processes."""

from typing import Any

import torch.distributed as dist
from ignite.engine import Events
from torch.nn.parallel import DistributedDataParallel

from .. import parallel


def share_gradients(trainer: Any) -> None:
    """Only the trainer's passes go through DistributedDataParallel, so handlers still see the plain network."""
    if parallel.size() == 1:
        return
    network, inferer = trainer.network, trainer.inferer
    # A layer selector leaves most parameters out of a pass. Those that no process used keep no gradient.
    unused = any(getattr(module, "draws_members", False) for module in network.modules())
    shared = DistributedDataParallel(network, find_unused_parameters=unused)
    trainer.inferer = lambda inputs, _, *args, **kwargs: inferer(inputs, shared, *args, **kwargs)

    def share_buffers() -> None:
        """Batch norm's statistics differ by the last batch, and validation must score the network that is saved."""
        for buffer in network.buffers():
            dist.broadcast(buffer, 0)

    trainer.add_event_handler(Events.ITERATION_COMPLETED(every=trainer.state.epoch_length), share_buffers)
