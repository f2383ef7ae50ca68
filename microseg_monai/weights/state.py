"""Strict loading of a state dict, with an error that says what does not fit."""

from collections.abc import Mapping
from typing import TypeAlias

from torch import Tensor, nn

from microseg_monai.core.errors import WeightsError

State: TypeAlias = Mapping[str, Tensor]


def load_strictly(network: nn.Module, state: State, source: object, assign: bool = False) -> None:
    """With `assign`, the network takes the tensors themselves, so it may be built on the meta device."""
    expected = network.state_dict()
    faults = {
        "missing": [key for key in expected if key not in state],
        "unexpected": [key for key in state if key not in expected],
        "of another shape": [
            f"{key} is {tuple(state[key].shape)}, not {tuple(tensor.shape)}"
            for key, tensor in expected.items()
            if key in state and state[key].shape != tensor.shape
        ],
        # Any NaN or infinity survives a sum, which is much faster than testing each value.
        "not finite": [key for key, tensor in state.items() if not tensor.float().sum().isfinite()],
    }
    found = [f"{len(keys)} {fault} ({'; '.join(keys[:3])})" for fault, keys in faults.items() if keys]
    if found:
        raise WeightsError(f"{source}: the weights do not fit {type(network).__name__}: {', '.join(found)}")
    network.load_state_dict({key: state[key].to(like.dtype) for key, like in expected.items()}, assign=assign)
