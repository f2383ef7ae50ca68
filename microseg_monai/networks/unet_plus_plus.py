"""MONAI's UNet++, as a baseline."""

from typing import Any

from monai.networks.nets import BasicUNetPlusPlus
from torch import Tensor


class UNetPlusPlus(BasicUNetPlusPlus):
    """MONAI's returns a list even in eval mode, and its side outputs are not at the scales that our loss takes."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        for side in (self.final_conv_0_1, self.final_conv_0_2, self.final_conv_0_3):
            side.requires_grad_(False)  # a parameter that gets no gradient stalls DDP

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)[-1]
