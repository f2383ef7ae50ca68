"""Replay a training pass as CUDA graphs. At the papers' batch sizes, Python cannot feed a GPU fast enough."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn


class _Outputs(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        logits = self.network(frames)
        return (logits,) if isinstance(logits, Tensor) else tuple(logits)


def graphed(network: nn.Module, example: Tensor) -> Callable:
    """For inputs shaped like `example`. Call it under autocast with the cast cache off."""
    # Capture happens on a side stream, on purpose.
    warnings.filterwarnings("ignore", "The AccumulateGrad node's stream does not match")
    # Capturing runs the network, which must leave no trace in its statistics or in the random stream.
    buffers = [buffer.clone() for buffer in network.buffers()]
    with torch.cuda.device(example.device), torch.random.fork_rng([example.device]):
        replay = torch.cuda.make_graphed_callables(_Outputs(network), (example.clone(),), allow_unused_input=True)
    for buffer, saved in zip(network.buffers(), buffers, strict=True):
        buffer.copy_(saved)
    return replay
