"""Slide a 2-D network along a sweep."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from monai.inferers import Inferer, sliding_window_inference
from torch import Tensor, nn

from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.core.errors import InputError
from microseg_monai.resizing import Sampling, native_mask, paper_mask
from microseg_monai.runtimes.eager import TorchRunner
from microseg_monai.runtimes.hardware import pick_device, pick_precision


class WindowInferer(Inferer):
    """Logits for resized frames, through overlapping windows if they are larger than the network's input."""

    def __init__(self, window: int) -> None:
        self.window = window

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        if inputs.shape[-1] == self.window:
            return network(inputs)
        shape = (self.window, self.window)
        return sliding_window_inference(inputs, shape, len(inputs), network, 0.5, "gaussian")  # type: ignore[return-value]


class SweepInferer(Inferer):
    def __init__(
        self,
        sampling: Sampling,
        device: torch.device | str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        exact_paper: bool = False,
        resolution: int | None = None,
    ) -> None:
        self.device = pick_device(device)
        self.precision = pick_precision(precision, self.device)
        self.sampling = sampling
        self.batch_size = 8
        self.runner = None

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        self.runner = self.runner or TorchRunner(network, self.device, self.precision)
        frames = to_frames(inputs[0])[:, None]
        return to_host(native_mask(self.runner(self.sampling.frames(frames.to(self.device))), frames.shape[2:])[:, 0].byte().cpu())[None]
