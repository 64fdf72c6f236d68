"""Methods that are a list of passes. A pass gives the same sample in any list, so methods can share it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, zip_longest

import torch
from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd

from ..dropout import cut_from
from ..errors import UqsegError
from ..network import for_sampling, members_of
from ..runtime import seeded
from .augmentations import Invertible, InvertibleInParts
from .methods import Method, Sample, Sampler, Stream
from .parts import Part, grown, within
from .probabilities import from_logits


@dataclass(frozen=True)
class Pass:
    """
    Attributes:
        turn: counts a member's passes, and seeds this one's dropout or noise.
        member: of a deep ensemble. Any other network is its own member 0.
    """

    turn: int = 0
    member: int = 0
    dropout: bool = False
    augmentation: Invertible | None = None


class Passes(Method):
    def __init__(self, passes: Sequence[Pass]) -> None:
        super().__init__(len(passes))
        self.passes = passes

    @property
    def least_scouts(self) -> int:
        # Networks that were trained apart find different things, so each of them looks everywhere.
        members = [step.member for step in self.passes]
        return 1 + max(map(members.index, members))

    def check(self, network: nn.Module) -> None:
        members, wanted = members_of(network), 1 + max(step.member for step in self.passes)
        if any(getattr(module, "draws_members", False) for module in network.modules()):
            raise UqsegError(
                f"--method {self.name} needs a deterministic network. Train with --method {self.name} --submodels 1."
            )
        if wanted > len(members):
            raise UqsegError(
                f"--method {self.name} needs {wanted} networks, but the model has {len(members)}. "
                f"Train with --method {self.name} --members {wanted}."
            )
        if any(step.dropout for step in self.passes) and not _dropouts(network):
            raise UqsegError(f"--method {self.name} needs dropout. Train with --dropout 0.1, or use --method baseline.")

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        indices, multiple = {step.member for step in self.passes}, getattr(network, "size_multiple", 1)
        members = {index: _Member(members_of(network)[index], multiple) for index in indices}
        scan_seed, tiles = int(torch.randint(2**31, (), device="cpu")), count()

        def run(step: Pass, tile: int, batch: Tensor, part: Part | None) -> Tensor | Sample:
            with seeded(hash((scan_seed, tile, step.member, step.turn)), batch.device):
                return members[step.member].run(step, batch, part)

        def sample(batch: Tensor) -> Stream:
            tile = next(tiles)
            return Stream(partial(run, step, tile, batch) for step in self.passes)

        try:
            yield sample
        finally:
            _dropouts(network).eval()


class _Member:
    """One network's passes. A part gets the noise, dropout and pooling grid that it has within the whole batch."""

    def __init__(self, network: nn.Module, size_multiple: int) -> None:
        self.network = for_sampling(network)
        self.dropouts = _dropouts(self.network)
        self.size_multiple = size_multiple

    def run(self, step: Pass, batch: Tensor, part: Part | None) -> Tensor | Sample:
        self.dropouts.train(step.dropout)
        change = step.augmentation
        if change is None:
            return self._on_part(batch, part) if part else self.network(batch)
        if part and isinstance(change, InvertibleInParts):
            changed, invert = change.apply_to_part(batch, self.size_multiple, part)
            return Sample(invert(from_logits(self.network(changed))))
        output = change.invert(from_logits(self.network(change.apply(batch, self.size_multiple))), batch.shape[2:])
        return Sample(output[part.index] if part else output)

    def _on_part(self, batch: Tensor, part: Part) -> Tensor:
        seen = grown(part.box, batch.shape[2:], part.margin, self.size_multiple)
        with cut_from(self.dropouts, batch.shape, part.rows, seen):
            output = self.network(batch[replace(part, box=seen).index])
        return output[(..., *within(part.box, seen))]


def _dropouts(network: nn.Module) -> nn.ModuleList:
    return nn.ModuleList(layer for layer in network.modules() if isinstance(layer, _DropoutNd) and layer.p > 0)


class Baseline(Passes):
    """One pass."""

    def __init__(self) -> None:
        super().__init__([Pass()])


class MCDropout(Passes):
    """Passes with the dropout layers live. Batch norm stays frozen."""

    name = "mc_dropout"

    def __init__(self, samples: int = 1) -> None:
        super().__init__([Pass(turn, dropout=True) for turn in range(samples)])


class TTA(Passes):
    """One pass for each augmentation, whose geometry is undone on the probabilities. None is the scan as it is."""

    name = "tta"

    def __init__(self, augmentations: Sequence[Invertible | None] = (None,)) -> None:
        super().__init__([Pass(turn, augmentation=change) for turn, change in enumerate(augmentations)])

    @property
    def scouting_order(self) -> Sequence[int]:
        # The strongest change in each direction raises false findings that milder scouts would never see.
        strengths = [getattr(step.augmentation, "strength", 0) for step in self.passes]
        ranked = sorted(range(self.samples), key=lambda index: -abs(strengths[index]))
        sides = ([index for index in ranked if sign * strengths[index] > 0] for sign in (1, -1))
        in_turn = [index for pair in zip_longest(*sides) for index in pair if index is not None]
        return in_turn + [index for index in ranked if not strengths[index]]


class DeepEnsemble(Passes):
    """One pass of each of the first `members` networks, which are at least two."""

    name = "ensemble"

    def __init__(self, members: int) -> None:
        super().__init__([Pass(member=member) for member in range(max(members, 2))])


class DropoutEnsemble(Passes):
    """Each member in turn with dropout live, until there are at least `samples` and all members have as many."""

    name = "dropout_ensemble"

    def __init__(self, members: int, samples: int = 1) -> None:
        members = max(members, 2)
        turns = range(math.ceil(samples / members))
        super().__init__([Pass(turn, member, dropout=True) for turn in turns for member in range(members)])


class Together(Passes):
    """Several methods for the price of their distinct passes. Each gets the estimate that it would get alone."""

    def __init__(self, methods: Sequence[Passes]) -> None:
        distinct = dict.fromkeys(step for method in methods for step in method.passes)
        super().__init__(sorted(distinct, key=lambda step: (step.turn, step.member)))
        self.methods = methods

    @property
    def least_scouts(self) -> int:
        return self.samples  # Each method would skip other places.

    @property
    def parts(self) -> Sequence[Sequence[int]]:
        return [[self.passes.index(step) for step in method.passes] for method in self.methods]

    def check(self, network: nn.Module) -> None:
        for method in self.methods:
            method.check(network)
