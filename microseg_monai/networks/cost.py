"""The size of a network."""

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def network_cost(network: nn.Module, window: int) -> dict[str, int]:
    """All parameters, and the multiply-adds of convolutions and matrix products for one frame at inference."""
    frame = torch.zeros(1, 1, window, window, device=next(network.parameters()).device)
    with (
        torch.no_grad(),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):  # fused is not counted
        network(frame)
    parameters = sum(weight.numel() for weight in network.parameters())
    return {"parameters": parameters, "multiply_adds": counter.get_total_flops() // 2}
