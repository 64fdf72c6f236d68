"""The loss of both training stages."""

from collections.abc import Sequence

from torch import Tensor, nn

_SMALLEST_SCALE = 1e-4


class TwoStageLoss(nn.Module):
    """Weighted cross-entropy, plus `uncertainty_weight` times L_U once the target carries U as a second channel.

    L_U is -mean(U y log p) over voxels and both classes, with y one-hot and U divided by its maximum in each patch.
    The paper's log(U p) differs by a constant, and is undefined where U is 0.

    Args:
        class_weights: of background and vessel. As in torch, the sum is divided by the sum of the weights.
        dice_weight: adds this much of the batch's soft Dice loss of the vessels, which the paper does not use.
    """

    def __init__(self, class_weights: Sequence[float], uncertainty_weight: float, dice_weight: float = 0.0) -> None:
        super().__init__()
        self.class_weights = class_weights
        self.uncertainty_weight = uncertainty_weight
        self.dice_weight = dice_weight

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """Takes logits (batch, 2, ...) and a target (batch, 1 or 2, ...)."""
        vessel = target[:, 0]
        # With two classes, the log-softmax of the true one is the log-sigmoid of its margin.
        margin = logits[:, 1].float() - logits[:, 0].float()
        surprise = -nn.functional.logsigmoid(margin * (2 * vessel - 1))
        weights = self.class_weights[0] + (self.class_weights[1] - self.class_weights[0]) * vessel
        loss = (weights * surprise).sum() / weights.sum()
        if self.dice_weight:
            probability = margin.sigmoid()
            dice = (2 * (probability * vessel).sum() + 1) / (probability.sum() + vessel.sum() + 1)
            loss = loss + self.dice_weight * (1 - dice)
        if target.shape[1] > 1:
            variance = target[:, 1].detach().flatten(1)
            scaled = variance / variance.amax(1, keepdim=True).clamp_min(_SMALLEST_SCALE)
            loss = loss + self.uncertainty_weight * (scaled * surprise.flatten(1)).mean() / 2
        return loss
