"""Several networks as one, so that every runtime, host and export takes an ensemble as it is."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Ensemble(nn.Module):
    """The mean of its members' logits. It is for inference only."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.stack([member(frames) for member in self.members]).mean(dim=0)
