"""Between a scan's native grid and a network's. Tensors are (N, 1, rows, columns)."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from microseg_monai.core.errors import InputError

Method = Literal["antialiased", "halved", "nearest"]

WHITE = 254  # the public dataset's brightest value, by which the authors divide
_FULLY_COVERED = 1 - 1e-4


@dataclass(frozen=True)
class Sampling:
    """How frames reach a network. A model keeps the sampling that it was trained with.

    Attributes:
        method: `halved` is the papers' training input (bilinear twice, aliased), `nearest` their test
            input, and `antialiased` the tuned recipe's.
        size: the side to which a frame is resized.
        window: the side that the network takes. A smaller window slides over the resized frame.
    """

    method: Method = "antialiased"
    size: int = 224
    window: int = 224

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"the sampling method must be one of {get_args(Method)}, not {self.method!r}")
        if self.size < self.window:
            raise InputError(f"--resolution {self.size} is below the network's input ({self.window})")

    def frames(self, frames: Tensor) -> Tensor:
        """uint8 frames as the network's float input."""
        return self._resize(frames) / WHITE

    def masks(self, masks: Tensor) -> Tensor:
        """Binary masks as training targets: coverage if antialiased, else truncated as in the papers."""
        resized = self._resize(masks)
        return resized if self.method == "antialiased" else truncate(resized)

    def _resize(self, pixels: Tensor) -> Tensor:
        shape = (self.size, self.size)
        if self.method == "nearest":
            return nearest(pixels, shape).float()
        if self.method == "antialiased":
            return F.interpolate(pixels.float(), shape, mode="bilinear", antialias=True)
        half = (max(pixels.shape[2] // 2, 1), max(pixels.shape[3] // 2, 1))
        return bilinear(bilinear(pixels.float(), half), shape)


def bilinear(pixels: Tensor, shape: tuple[int, int]) -> Tensor:
    return F.interpolate(pixels, shape, mode="bilinear")


def truncate(coverage: Tensor) -> Tensor:
    return (coverage >= _FULLY_COVERED).float()


def nearest(pixels: Tensor, shape: tuple[int, int]) -> Tensor:
    """The authors' nearest neighbour, whose float64 rounding picks other pixels than torch's."""
    for axis, count in zip((2, 3), shape, strict=True):
        source = np.floor(np.arange(count) * (1 / (count / pixels.shape[axis]))).astype(np.int64)
        index = torch.from_numpy(source.clip(max=pixels.shape[axis] - 1))
        pixels = pixels.index_select(axis, index.to(pixels.device))
    return pixels


def native_mask(logits: Tensor, shape: tuple[int, int]) -> Tensor:
    """Resize, then threshold, so that the outline is smooth on the native grid."""
    return bilinear(logits, shape) > 0


def paper_mask(logits: Tensor, shape: tuple[int, int]) -> Tensor:
    """Threshold, then resize, as the authors do."""
    return nearest(logits > 0, shape)
