"""The folded network in PyTorch."""

import torch
from torch import Tensor, nn

from microseg_monai.networks.folding import fold


class TorchRunner:
    def __init__(self, network: nn.Module, device: torch.device, precision: str) -> None:
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.network = fold(network).to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, frames: Tensor) -> Tensor:
        # cuDNN would otherwise round float32 to TF32, and float32 is the reference.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self.network(frames.to(self.dtype, memory_format=torch.channels_last)).float()
