"""Training patches, cut from scans in memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import parallel
from ..data.classes import UNLABELLED, Classes
from ..runtime import ahead

_CENTRES_KEPT = 4096  # For each class of each source.


@dataclass
class Source:
    """A volume, or for a 2D network one slice. `weight` is a voxel weight for the loss, which handlers may set."""

    image: np.ndarray
    label: np.ndarray
    weight: np.ndarray | None = None


class PatchLoader:
    """Batches of `image` (batch, 1, *size) and `label` (batch, 1 or 2, *size); a second channel holds `weight`.

    Patches depend on the seed and the epoch alone. A thread cuts them, and the trainer's device augments them. Under
    torchrun each process takes its own batch of every step. A label's channel index may be `UNLABELLED`.

    Args:
        patch_size: with two sides, patches come from slices along the first axis.
        steps: batches in an epoch, or "auto" for one patch for each source.
        foreground_share: the share of patches that are centred on a class. Every class is as likely, and then every
            source that holds it. The other patches go through the sources in a random order.
        margin: context to add on every side, as a share of the patch, for a warp to draw on.
    """

    def __init__(
        self,
        dataset: Iterable[Mapping[str, Any]],
        *,
        classes: Classes,
        patch_size: Sequence[int],
        batch_size: int,
        steps: Any,
        foreground_share: float,
        seed: int,
        margin: float = 0.0,
    ) -> None:
        self.sources: list[Source] = []
        self.partly_labelled = False
        for item in dataset:
            image, label = item["image"], classes.to_channels(item["label"], item["label_path"])
            if item.get("unlabelled") is not None:
                label, self.partly_labelled = np.where(item["unlabelled"], np.uint8(UNLABELLED), label), True
            sources = map(Source, image, label) if len(patch_size) == 2 else [Source(image, label)]
            self.sources += [source for source in sources if source.label.min() != UNLABELLED]
        self.patch_size = np.array(patch_size)
        self.margin = np.round(self.patch_size * margin).astype(int)
        self.batch_size = batch_size
        self.steps = math.ceil(len(self.sources) / (batch_size * parallel.size())) if steps == "auto" else steps
        self.foreground_share = foreground_share
        self.seed = seed
        self.epoch = 0

        generator = np.random.default_rng(seed)
        centres = defaultdict(list)
        counts = np.zeros(classes.channels, np.int64)
        for source in self.sources:
            foreground = np.flatnonzero(source.label)
            channels = source.label.ravel()[foreground]
            counts += np.bincount(channels, minlength=len(counts))[: len(counts)]
            counts[0] += source.label.size - channels.size
            for channel in np.setdiff1d(channels, [UNLABELLED]):
                voxels = foreground[channels == channel]
                kept = generator.choice(voxels, min(voxels.size, _CENTRES_KEPT), replace=False)
                centres[channel].append((source, kept))
        self._centres = list(centres.values())
        self.class_voxels: list[int] = counts.tolist()

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        self.epoch += 1
        places = self._places(np.random.default_rng([self.seed, self.epoch]))
        places = islice(places, parallel.rank(), None, parallel.size())
        return ahead(self._cut, ([next(places) for _ in range(self.batch_size)] for _ in range(self.steps)))

    def _places(self, generator: np.random.Generator) -> Iterator[tuple[Source, np.ndarray]]:
        """Sources, each with the first corner of a patch."""
        queue: list[int] = []
        while True:
            if self._centres and generator.random() < self.foreground_share:
                holders = self._centres[generator.integers(len(self._centres))]
                source, voxels = holders[generator.integers(len(holders))]
                centre = np.array(np.unravel_index(generator.choice(voxels), source.label.shape))
                # Off-centre by up to a quarter, or the network would learn to expect a class in the middle.
                centre += generator.integers(-(self.patch_size // 4), self.patch_size // 4 + 1)
            else:
                queue = queue or generator.permutation(len(self.sources)).tolist()
                source = self.sources[queue.pop()]
                centre = generator.integers(source.label.shape)
            slack = source.label.shape - self.patch_size
            yield source, np.clip(centre - self.patch_size // 2, np.minimum(slack, 0), np.maximum(slack, 0))

    def _cut(self, places: Sequence[tuple[Source, np.ndarray]]) -> dict[str, Tensor]:
        size = self.patch_size + 2 * self.margin
        weighted = self.sources[0].weight is not None
        images = np.zeros((len(places), 1, *size), np.float16)
        labels = np.zeros((len(places), 1 + weighted, *size), np.float32 if weighted else np.uint8)
        for image, label, (source, corner) in zip(images, labels, places, strict=True):
            start = corner - self.margin
            low, high = np.maximum(start, 0), np.minimum(start + size, source.label.shape)
            inside, target = tuple(map(slice, low, high)), tuple(map(slice, low - start, high - start))
            image[0][target] = source.image[inside]
            label[0][target] = source.label[inside]
            if source.weight is not None:
                label[1][target] = source.weight[inside]
        return {"image": torch.from_numpy(images), "label": torch.from_numpy(labels)}
