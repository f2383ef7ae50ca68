"""Slide a 2-D network along a sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer, sliding_window_inference
from torch import Tensor, nn

from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.components.calibration import Calibration
from microseg_monai.components.distributed import is_launched
from microseg_monai.core.errors import InputError, WeightsError
from microseg_monai.core.files import PathLike
from microseg_monai.resizing import Sampling, native_mask, paint_native_masks, paper_mask, two_views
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


@dataclass(frozen=True)
class Prediction:
    """`mask` is like the frames. `logits` are float16 (frames, side, side), at the network's resolution."""

    mask: np.ndarray
    logits: np.ndarray
    settings: dict[str, Any]


class SweepInferer(Inferer):
    """From uint8 (B, 1, columns, rows, frames) to a mask of that shape, on the CPU.

    It resizes down and back itself, so nothing depends on a transform's history.

    Args:
        sampling: how the network was given its frames in training.
        calibration: the scans on which `int8` is calibrated. They are read with the probe's side of `geometry`.
        fast: infer key frames only, and interpolate between them by angle.
        exact_paper: the authors' test-time resizing, in float32.
        resolution: resize frames to this side, and slide the network's window over them.
        tta: add or leave out the second view, whatever the model's recipe says.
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
        tta: bool | None = None,
        geometry: Mapping[str, Any] | None = None,
    ) -> None:
        if exact_paper:
            if fast or resolution or tta or precision not in ("auto", "fp32"):
                raise InputError("--exact-paper cannot be combined with --fast, --resolution, --tta, bf16 or int8")
            sampling, precision, tta = replace(sampling, method="nearest"), "fp32", False
        if precision == "int8" and not calibration and is_launched():
            raise InputError("Under torchrun, int8 needs --calibration, or each process would use other scans")
        second_view = sampling.second_view if tta is None else tta
        self.sampling = replace(sampling, size=resolution or sampling.size, second_view=second_view)
        self.runtime = Runtime.choose(runtime, device, precision)
        self.batcher = Batcher(batch_size or self.runtime.batch_size, self.runtime.device)
        self.calibration = Calibration(calibration, self.sampling, geometry)
        self.fast, self.exact_paper = fast, exact_paper
        self._prepared: tuple[nn.Module, list[int], Runner] | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "runtime": self.runtime.name,
            "precision": self.runtime.precision,
            "device": self.runtime.device.type,
            "batch_size": self.batcher.size,
            "sampling": self.sampling.method,
            "second_view": self.sampling.second_view,
            "resolution": self.sampling.size,
            "exact_paper": self.exact_paper,
            "fast": self.fast,
        }

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        positions = getattr(inputs, "meta", {}).get("positions") if len(inputs) == 1 else None
        masks = [to_host(self.predict(to_frames(volume), network, positions).mask) for volume in inputs]
        return masks[0][None] if len(masks) == 1 else torch.stack(masks)

    def predict(
        self, frames: Tensor, network: nn.Module, positions: np.ndarray | None, live: bool = False
    ) -> Prediction:
        """`frames` are (frames, rows, columns). `live` leaves out the second view, for the sake of the frame rate."""
        with torch.no_grad(), self.runtime.own_the_cores():
            return self._predict(frames, network, positions, self.sampling.second_view and not live)

    def _predict(
        self, frames: Tensor, network: nn.Module, positions: np.ndarray | None, second_view: bool
    ) -> Prediction:
        runner, batcher = self._runner(network, frames), self.batcher
        slide, side = partial(WindowInferer(self.sampling.window), network=runner), self.sampling.size
        every, finite = range(len(frames)), []
        kept = torch.empty((len(frames), side, side), dtype=torch.float16, device=batcher.device)

        def infer(batch: Tensor) -> Tensor:
            small = self.sampling.frames(batcher.upload(batch[:, None]))
            logits = two_views(small, slide) if second_view else slide(small)
            finite.append(logits.sum().isfinite())
            return logits

        def infer_keys(indices: Sequence[int]) -> np.ndarray:
            logits = np.empty((len(indices), side, side), np.float32)
            return batcher.fill(logits, lambda part: infer(frames[list(indices[part])])[:, 0])

        def logits_of(part: slice) -> Tensor:
            if keys is None:
                logits = infer(frames[part])
            else:
                logits = batcher.upload(torch.from_numpy(np.stack([keys[index] for index in every[part]]))[:, None])
            kept[part] = logits[:, 0]
            return logits

        keys = Keyframes(infer_keys, np.arange(len(frames)) if positions is None else positions) if self.fast else None
        mask = self._masks(logits_of, frames.shape)
        if not all(finite):
            raise WeightsError(f"The network's output is not finite in {self.runtime.precision}; try --precision fp32")
        all_logits, inferred = kept.cpu().numpy(), len(frames)
        if keys:  # what it interpolates are distances, which say nothing of doubt
            all_logits, inferred = all_logits[keys.nearest_keys()], len(keys.keys)
        settings = {"second_view": second_view, "frames_inferred": inferred}
        return Prediction(mask, all_logits, self.settings | settings)

    def _masks(self, logits_of: Callable[[slice], Tensor], shape: torch.Size) -> np.ndarray:
        mask, size = np.zeros(shape, np.uint8), self.batcher.size
        if self.exact_paper or self.batcher.device.type != "cpu":
            resize, native = paper_mask if self.exact_paper else native_mask, (shape[1], shape[2])
            return self.batcher.fill(mask, lambda part: resize(logits_of(part), native)[:, 0].view(torch.uint8))
        for part in (slice(start, start + size) for start in range(0, len(mask), size)):
            paint_native_masks(logits_of(part)[:, 0].numpy(), mask[part])
        return mask

    def _runner(self, network: nn.Module, frames: Tensor) -> Runner:
        # torch counts the changes to each tensor, so a network that a host retrains or reloads is noticed.
        versions = [weight._version for weight in network.parameters()]
        if not self._prepared or self._prepared[0] is not network or self._prepared[1] != versions:
            calibration, window = self.calibration, self.sampling.window
            runner = self.runtime.runner(network, window, lambda: calibration.frames(frames), calibration.identity)
            self._prepared = network, versions, runner
        return self._prepared[2]
