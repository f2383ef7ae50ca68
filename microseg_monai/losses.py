"""Annotation-guided binary cross-entropy (AG-BCE), with deep supervision."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def hard_region(expert: Tensor, non_expert: Tensor, side: int) -> Tensor:
    """Where two readers disagree, dilated by a square. An even side spreads further down and right."""
    disagreement = ((expert > 0.5) ^ (non_expert > 0.5)).float()
    before, after = side // 2, (side - 1) // 2
    return F.max_pool2d(F.pad(disagreement, (before, after, before, after)), side, stride=1)


class AGBCELoss(nn.Module):
    """Sums over the scales that the network returns.

    Args:
        hard_weight: the weight of a hard pixel against 1 for the rest. The authors' factor of
            0.5 / (1 + hard_weight) is kept, because their learning rate relies on it.
        dice_weight: adds a soft Dice loss on the finest scale. The papers have none.
    """

    def __init__(self, hard_weight: float = 4.0, dice_weight: float = 0.0) -> None:
        super().__init__()
        self.hard_weight, self.dice_weight = hard_weight, dice_weight

    def forward(self, logits: Tensor | Sequence[Tensor], targets: Mapping[str, Sequence[Tensor]]) -> Tensor:
        """`targets` holds `label` and `hard`, each with one tensor per scale, finest first."""
        scales = [scale.float() for scale in ([logits] if isinstance(logits, Tensor) else logits)]
        terms = [
            F.binary_cross_entropy_with_logits(scale, label, weight=1 + (self.hard_weight - 1) * hard)
            for scale, label, hard in zip(scales, targets["label"], targets["hard"], strict=False)
        ]
        loss = torch.stack(terms).sum() * 0.5 / (1 + self.hard_weight)
        if self.dice_weight:
            # Over the whole batch, so that frames without a gland do not dominate.
            probability, label = scales[0].sigmoid(), targets["label"][0]
            dice = (2 * (probability * label).sum() + 1) / (probability.sum() + label.sum() + 1)
            loss = loss + self.dice_weight * (1 - dice)
        return loss
