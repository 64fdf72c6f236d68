"""Uncertainty that the network learns: each head with its loss, and the methods that read them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from uqseg.data.regrid import most_probable
from uqseg.errors import UqsegError
from uqseg.network import for_sampling, members_of
from uqseg.sampling.methods import Method, Sample, Sampler
from uqseg.sampling.probabilities import from_logits

_DRAWS = 10
_LARGEST_LOG_VARIANCE = 20.0  # Keeps exp finite; a standard deviation of e^10 already drowns any logit.


class VarianceHead(nn.Conv2d):
    """Loss attenuation's log-variance of each logit, from the last feature map."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes, 1)
        assert self.bias is not None
        # It starts high, so that it is left wherever no clear feature lowers it.
        nn.init.constant_(self.bias, 3.0)

    def to_map(self, output: Tensor) -> Tensor:
        return output.clamp_max(_LARGEST_LOG_VARIANCE).exp().mean(1)

    def loss(self, segmentation_loss: nn.Module, logits: Tensor, output: Tensor, label: Tensor) -> Tensor:
        """The plain loss, plus the label's negative log-likelihood under the noise, with the logits held fixed."""
        noisy = _log_mean_softmax(logits.detach(), output)
        return segmentation_loss(logits, label) + nn.functional.nll_loss(noisy, label[:, 0].long())

    def attenuated_loss(self, segmentation_loss: nn.Module, logits: Tensor, output: Tensor, label: Tensor) -> Tensor:
        """The paper's way. Smaller logits then do all that a variance could, and the variance fades to nothing."""
        return segmentation_loss(_log_mean_softmax(logits, output), label)


def _log_mean_softmax(logits: Tensor, log_variance: Tensor) -> Tensor:
    """Over Gaussian draws of the logits. The mean of the drawn logits themselves would not depend on the variance."""
    spread = (log_variance.clamp_max(_LARGEST_LOG_VARIANCE) / 2).exp()
    # The log of a noisy mean is biased against variance. Draws in opposite pairs cancel much of that noise.
    noise = spread * torch.randn(_DRAWS // 2, *logits.shape, device=logits.device)
    return torch.cat([logits + noise, logits - noise]).log_softmax(2).logsumexp(0) - math.log(_DRAWS)


class ErrorHead(nn.Conv2d):
    """The logit of the probability that a pixel's class is wrong, from the last feature map."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, 1, 1)
        assert self.bias is not None
        nn.init.constant_(self.bias, -3.0)  # Errors are rare, and a bias learns that slowly.

    def to_map(self, output: Tensor) -> Tensor:
        return output[:, 0].sigmoid()

    def loss(self, segmentation_loss: nn.Module, logits: Tensor, output: Tensor, label: Tensor) -> Tensor:
        wrong = most_probable(logits.detach().unbind(1))[:, None] != label
        return segmentation_loss(logits, label) + nn.functional.binary_cross_entropy_with_logits(output, wrong.float())


HEADS = {"logit_variance": VarianceHead, "error_probability": ErrorHead}


class LearnedMap(Method):
    """One pass that also gives the map of the network's head."""

    learned_map: str

    def check(self, network: nn.Module) -> None:
        if getattr(members_of(network)[0], "learned_map", "") != self.learned_map:
            raise UqsegError(f"--method {self.name} needs its own head. {self._remedy()}")

    def _remedy(self) -> str:
        return f"Train with --method {self.name}."

    @contextmanager
    def sampler(self, network: nn.Module) -> Iterator[Sampler]:
        unet: Any = for_sampling(members_of(network)[0])

        def sample(batch: Tensor) -> Iterator[Sample]:
            features = unet.features(batch)
            learned = unet.uncertainty_head.to_map(unet.uncertainty_head(features).float())
            yield Sample(from_logits(unet.head(features)), {self.learned_map: learned})

        yield sample


class LossAttenuation(LearnedMap):
    name, learned_map = "loss_attenuation", "logit_variance"


class ErrorPrediction(LearnedMap):
    name, learned_map = "error_prediction", "error_probability"

    def _remedy(self) -> str:
        return f"Train with --method {self.name}; with --base_dir MODEL that adds only the head to this model."
