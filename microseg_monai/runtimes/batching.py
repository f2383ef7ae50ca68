"""Work through frames in batches, with memory bounded by one batch."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from microseg_monai.core.errors import MicrosegError

logger = logging.getLogger(__name__)


class Batcher:
    """A batch that does not fit on the GPU is halved, and stays so."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.size, self.device = size, device

    def upload(self, batch: Tensor) -> Tensor:
        if self.device.type == "cuda" and batch.is_cpu:
            batch = batch.pin_memory()
        return batch.to(self.device, non_blocking=self.device.type == "cuda")

    def fill(self, output: np.ndarray, work: Callable[[slice], Tensor]) -> np.ndarray:
        """Sets `output[part] = work(part)`. On a GPU, the host copies one batch while the next is computed."""
        on_gpu = self.device.type == "cuda"
        waiting: list[tuple[slice, Tensor, torch.cuda.Event | None]] = []
        start = 0
        while start < len(output) or waiting:
            if start < len(output):
                part = slice(start, min(start + self.size, len(output)))
                try:
                    result = work(part).to("cpu", non_blocking=on_gpu)
                except torch.OutOfMemoryError:
                    self._halve()
                    continue
                waiting.append(
                    (part, result, torch.cuda.current_stream(self.device).record_event() if on_gpu else None)
                )
                start = part.stop
            if len(waiting) > on_gpu or start == len(output):
                part, result, copied = waiting.pop(0)
                if copied:
                    copied.synchronize()
                torch.from_numpy(output)[part] = result  # with several threads, where torch has them
        return output

    def _halve(self) -> None:
        if self.size == 1:
            raise MicrosegError(f"{self.device} has no memory left for even one frame; free some, or use --device cpu")
        self.size //= 2
        logger.info("The batch did not fit on %s; going on with %d frames at a time", self.device, self.size)
