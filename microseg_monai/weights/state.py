"""State dicts: saved whole, and loaded strictly with an error that says what does not fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import torch
from torch import Tensor, nn

from microseg_monai.core.errors import WeightsError
from microseg_monai.core.files import atomic

State: TypeAlias = Mapping[str, Tensor]


def save_tensors(path: Path, content: object) -> None:
    with atomic(path, durable=True) as partial, partial.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # torch buries a full disk under an error of its own
            raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None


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
