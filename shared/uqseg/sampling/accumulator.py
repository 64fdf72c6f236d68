"""The mean and the voxel measures of a stream of samples, none of which is kept."""

import math
from collections.abc import Callable, Collection

import torch
from torch import Tensor

from .probabilities import every_class


def entropy(probabilities: Tensor) -> Tensor:
    """The entropy in bits of probabilities shaped (classes, ...)."""
    probabilities = every_class(probabilities)
    logs = probabilities.clamp_min(torch.finfo(torch.float32).tiny).log_()
    return logs.mul_(probabilities).sum(0).div_(-math.log(2)).clamp_min_(0)


class Accumulator:
    """Folds in class probabilities shaped (classes, ...), in float32, and keeps only the sums that `measures` need."""

    def __init__(self, measures: Collection[str]) -> None:
        self.count = 0
        self._wants_spread = "variance" in measures
        self._wants_entropies = not {"mean_entropy", "mutual_information"}.isdisjoint(measures)

    def add(self, sample: Tensor) -> None:
        sample = sample.float()
        self.count += 1
        if self.count == 1:
            self.mean = sample.clone()
            self._squares = torch.zeros_like(sample) if self._wants_spread else sample.new_zeros(())
            self._entropies = torch.zeros_like(sample[0]) if self._wants_entropies else sample.new_zeros(())
        else:
            if self._wants_spread:
                # Welford's update: a sum of squares would lose variances near 1e-8 to rounding.
                step = sample - self.mean
                self._squares.addcmul_(step, step, value=1 - 1 / self.count)
            self.mean.lerp_(sample, 1 / self.count)
        if self._wants_entropies:
            self._entropies += entropy(sample)

    def entropy(self) -> Tensor:
        return entropy(self.mean)

    def variance(self) -> Tensor:
        """Each class's variance over the samples (divided by N), averaged over the classes."""
        return self._squares.mean(0) / self.count

    def mean_entropy(self) -> Tensor:
        return self._entropies / self.count

    def mutual_information(self) -> Tensor:
        return (self.entropy() - self.mean_entropy()).clamp_min_(0)

    def residual_probability(self) -> Tensor:
        return 1 - every_class(self.mean).amax(0)


MEASURES: dict[str, Callable[[Accumulator], Tensor]] = {
    "entropy": Accumulator.entropy,
    "variance": Accumulator.variance,
    "mean_entropy": Accumulator.mean_entropy,
    "mutual_information": Accumulator.mutual_information,
    "residual_probability": Accumulator.residual_probability,
}
SPREAD_MEASURES = ("variance", "mean_entropy", "mutual_information")  # They add nothing to a single sample.
LEARNED_MAPS = ("logit_variance", "error_probability")
