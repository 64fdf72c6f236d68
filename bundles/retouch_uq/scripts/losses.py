"""The paper's six losses, the default one, and the loss of a network with an uncertainty head."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.losses import DiceLoss
from torch import Tensor, nn

from uqseg.files import as_path
from uqseg.options import as_flag, check, one_of
from uqseg.training.checkpoints import earlier_settings

from .heads import VarianceHead
from .unet import UNet

LOSSES = ("ce", "weighted_ce", "dice", "foreground_dice", "dice_ce", "foreground_dice_ce")
DEFAULT_LOSS = "patch_dice_ce"
_PATCH_SMOOTHING = 20  # Pixels, so that a patch without fluid has a Dice that falls with each false one.


class FluidLoss(nn.Module):
    """Cross-entropy, the batch's soft Dice loss, or their sum, of logits against a label (batch, 1, ...).

    `patch_dice_ce` takes each patch's own Dice, in which small cysts count as much as large ones.

    Args:
        class_voxels: the training set's pixels of each class, whose inverses are the weights of `weighted_ce`.
    """

    def __init__(self, name: str, class_voxels: Sequence[int] = ()) -> None:
        super().__init__()
        self.name = name
        self.dice = DiceLoss(include_background="foreground" not in name, to_onehot_y=True, softmax=True, batch=True)
        if name == DEFAULT_LOSS:
            smoothing: Any = dict.fromkeys(("smooth_nr", "smooth_dr"), _PATCH_SMOOTHING)
            self.dice = DiceLoss(include_background=False, to_onehot_y=True, softmax=True, **smoothing)
        weights = [1 / count if count else 0.0 for count in class_voxels]
        self.weights = torch.tensor(weights) / sum(weights) if name == "weighted_ce" else None

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        logits = logits.contiguous().float()
        loss = self.dice(logits, label) if "dice" in self.name else logits.new_zeros(())
        if self.name.split("_")[-1] == "ce":
            weights = None if self.weights is None else self.weights.to(logits.device)
            loss = loss + nn.functional.cross_entropy(logits, label[:, 0].long(), weights)
        return loss


class HeadLoss(nn.Module):
    """Splits a training pass's output into the logits and the head's channels, and asks the head for the loss."""

    def __init__(self, segmentation_loss: nn.Module, network: UNet, attenuate: bool) -> None:
        super().__init__()
        self.segmentation_loss = segmentation_loss
        self._classes = network.head.out_channels
        head = network.uncertainty_head
        self._loss = head.attenuated_loss if attenuate and isinstance(head, VarianceHead) else head.loss

    def forward(self, output: Tensor, label: Tensor) -> Tensor:
        logits, rest = (part.contiguous() for part in output.float().tensor_split([self._classes], 1))
        return self._loss(self.segmentation_loss, logits, rest, label)


def default_loss(model_dir: Any, resume: Any) -> str:
    """A run that is resumed keeps the loss that it began with."""
    check(flag={"resume": resume})
    earlier = earlier_settings(as_path(model_dir)) if as_flag(resume) else None
    if earlier is None:
        return DEFAULT_LOSS
    name = earlier.get("loss", "foreground_dice_ce")  # The default of the versions whose checkpoints do not say
    return name if name in LOSSES else DEFAULT_LOSS


def check_loss(loss: Any) -> None:
    if not callable(loss):
        one_of("loss", loss, (DEFAULT_LOSS, *LOSSES))


def training_loss(loss: Any, network: UNet, class_voxels: Sequence[int], attenuate: Any = False) -> nn.Module:
    """`loss` is a name, or a module that takes logits and a label."""
    segmentation_loss = loss if callable(loss) else FluidLoss(loss, class_voxels)
    return HeadLoss(segmentation_loss, network, as_flag(attenuate)) if network.learned_map else segmentation_loss
