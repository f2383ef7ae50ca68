"""Between a scan's native grid and a network's. Tensors are (N, 1, rows, columns)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from microseg_monai.core.errors import InputError
from microseg_monai.core.threads import parallel_map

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
        second_view: at inference, average with a mirrored, slightly smaller view. It doubles the network's
            cost, and suits only a model that was trained with such augmentation.
    """

    method: Method = "antialiased"
    size: int = 224
    window: int = 224
    second_view: bool = False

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
        if pixels.is_cpu and len(pixels) > 1:  # one float frame stays in the cache, and a batch of them does not
            return torch.cat([self._resize(frame) for frame in pixels.split(1)])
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


def two_views(frames: Tensor, network: Callable[[Tensor], Tensor]) -> Tensor:
    """The mean logits of each frame and of its mirror image, shrunk by an eighth so that more of it is in sight."""
    side = frames.shape[-1]
    margin = side // 16
    smaller = F.pad(bilinear(frames.flip(3), (side - 2 * margin,) * 2), [margin] * 4)
    first, second = network(torch.cat([frames, smaller])).chunk(2)
    return (first + bilinear(second[..., margin:-margin, margin:-margin], (side, side)).flip(3)) / 2


def native_mask(logits: Tensor, shape: tuple[int, int]) -> Tensor:
    """Resize, then threshold, so that the outline is smooth on the native grid."""
    return bilinear(logits, shape) > 0


def paint_native_masks(logits: np.ndarray, zeros: np.ndarray) -> None:
    """`native_mask` for a CPU, into (N, rows, columns). The memory of a frame without gland is never touched."""

    def paint(index: int) -> None:
        np.greater(cv2.resize(logits[index], zeros.shape[:0:-1]), 0, out=zeros[index].view(bool))

    parallel_map(paint, np.flatnonzero(logits.max(axis=(1, 2)) > 0).tolist())


def paper_mask(logits: Tensor, shape: tuple[int, int]) -> Tensor:
    """Threshold, then resize, as the authors do."""
    return nearest(logits > 0, shape)
