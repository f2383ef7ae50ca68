"""Slide a 2-D network along a sweep."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer, sliding_window_inference
from torch import Tensor, nn

from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.components.calibration import Calibration
from microseg_monai.core.errors import InputError, WeightsError
from microseg_monai.core.files import PathLike
from microseg_monai.resizing import Sampling, native_mask, paper_mask, two_views
from microseg_monai.runtimes.batching import Batcher
from microseg_monai.runtimes.choice import Runner, Runtime
from microseg_monai.runtimes.keyframes import Keyframes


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
    """From uint8 (B, 1, columns, rows, frames) to a mask of that shape, on the CPU.

    It resizes down and back itself, so nothing depends on a transform's history.

    Args:
        sampling: how the network was given its frames in training.
        calibration: the scans on which `int8` is calibrated.
        fast: infer key frames only, and interpolate between them by angle.
        exact_paper: the authors' test-time resizing, in float32.
        resolution: resize frames to this side, and slide the network's window over them.
    """

    def __init__(
        self,
        sampling: Sampling,
        device: torch.device | str = "auto",
        precision: str = "auto",
        runtime: str = "auto",
        calibration: PathLike | None = None,
        batch_size: int | None = None,
        fast: bool = False,
        exact_paper: bool = False,
        resolution: int | None = None,
    ) -> None:
        if exact_paper:
            if fast or resolution or precision not in ("auto", "fp32"):
                raise InputError("--exact-paper cannot be combined with --fast, --resolution, bf16 or int8")
            sampling, precision = replace(sampling, method="nearest", second_view=False), "fp32"
        self.sampling = replace(sampling, size=resolution or sampling.size)
        self.runtime = Runtime.choose(runtime, device, precision)
        self.batcher = Batcher(batch_size or self.runtime.batch_size, self.runtime.device)
        self.calibration = Calibration(calibration, self.sampling)
        self.fast, self.exact_paper = fast, exact_paper
        self.last_run: dict[str, Any] = {}
        self._prepared: tuple[nn.Module, list[int], Runner] | None = None

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, live: bool = False, **kwargs: Any) -> Tensor:
        """`live` leaves out the second view, for the sake of the frame rate."""
        second_view = self.sampling.second_view and not live
        positions = getattr(inputs, "meta", {}).get("positions") if len(inputs) == 1 else None
        with self.runtime.own_the_cores():
            masks = [to_host(self._segment(to_frames(volume), network, positions, second_view)) for volume in inputs]
        return masks[0][None] if len(masks) == 1 else torch.stack(masks)

    def _segment(
        self, frames: Tensor, network: nn.Module, positions: np.ndarray | None, second_view: bool
    ) -> np.ndarray:
        runner, batcher = self._runner(network, frames), self.batcher
        slide, side = partial(WindowInferer(self.sampling.window), network=runner), self.sampling.size
        shape, finite = (frames.shape[1], frames.shape[2]), []

        def infer(batch: Tensor) -> Tensor:
            small = self.sampling.frames(batcher.upload(batch[:, None]))
            logits = two_views(small, slide) if second_view else slide(small)
            finite.append(logits.sum().isfinite())
            return logits

        def infer_keys(indices: Sequence[int]) -> np.ndarray:
            logits = np.empty((len(indices), side, side), np.float32)
            return batcher.fill(logits, lambda part: infer(frames[list(indices[part])])[:, 0])

        def mask_of(part: slice) -> Tensor:
            if keys:
                logits = batcher.upload(
                    torch.from_numpy(np.stack([keys[i] for i in range(len(frames))[part]]))[:, None]
                )
            else:
                logits = infer(frames[part])
            return (paper_mask if self.exact_paper else native_mask)(logits, shape)[:, 0].view(torch.uint8)

        keys = Keyframes(infer_keys, np.arange(len(frames)) if positions is None else positions) if self.fast else None
        mask = batcher.fill(np.empty(frames.shape, np.uint8), mask_of)
        if not all(finite):
            raise WeightsError(f"The network's output is not finite in {self.runtime.precision}; try --precision fp32")
        self.last_run = {
            "runtime": self.runtime.name,
            "precision": self.runtime.precision,
            "device": self.runtime.device.type,
            "batch_size": batcher.size,
            "sampling": self.sampling.method,
            "second_view": second_view,
            "resolution": side,
            "exact_paper": self.exact_paper,
            "fast": self.fast,
            "frames_inferred": len(keys.logits) if keys else len(frames),
        }
        return mask

    def _runner(self, network: nn.Module, frames: Tensor) -> Runner:
        # torch counts the changes to each tensor, so a network that a host retrains or reloads is noticed.
        versions = [weight._version for weight in network.parameters()]
        if not self._prepared or self._prepared[0] is not network or self._prepared[1] != versions:
            calibration, window = self.calibration, self.sampling.window
            runner = self.runtime.runner(network, window, lambda: calibration.frames(frames), calibration.identity)
            self._prepared = network, versions, runner
        return self._prepared[2]
