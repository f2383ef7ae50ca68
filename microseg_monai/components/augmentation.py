"""Augmentation of whole batches on the device, which needs no loader processes.

Randomness comes from torch's generator, which the trainer seeds at every step.
"""

import math
from collections.abc import Mapping

import torch
from monai.transforms import Transform
from torch import Tensor
from torch.nn import functional as F

_KEYS = ("image", "label", "non_expert")


class RandUltrasoundd(Transform):
    """Varies pose, depth zoom, gain, contrast and speckle. The probe stays at the bottom.

    Args:
        degrees: the largest rotation.
        zoom: the largest factor, in or out.
        shift: the largest move, as a share of the frame.
        gain: the largest factor of brightness, of its slope with depth, and of gamma.
        speckle: the largest standard deviation of multiplicative noise.
    """

    def __init__(
        self, degrees: float = 20, zoom: float = 1.3, shift: float = 0.08, gain: float = 1.4, speckle: float = 0.1
    ) -> None:
        self.degrees, self.zoom, self.shift, self.gain, self.speckle = degrees, zoom, shift, gain, speckle

    def __call__(self, data: Mapping[str, Tensor]) -> dict[str, Tensor]:
        layers = self._move(torch.cat([data[key] for key in _KEYS], dim=1))
        moved = dict(zip(_KEYS, layers.split(1, dim=1), strict=True))
        return {**data, **moved, "image": self._relight(moved["image"])}

    def _move(self, layers: Tensor) -> Tensor:
        turn, zoom, stretch, mirror, across, down = _draw(6, layers)
        angle = turn * math.radians(self.degrees)
        width = self.zoom ** (zoom + stretch / 3) * torch.where(mirror < 0, -1, 1)
        height = self.zoom ** (zoom - stretch / 3)
        first = torch.stack([width * angle.cos(), -width * angle.sin(), 2 * self.shift * across], dim=1)
        second = torch.stack([height * angle.sin(), height * angle.cos(), 2 * self.shift * down], dim=1)
        grid = F.affine_grid(torch.stack([first, second], dim=1), list(layers.shape), align_corners=False)
        return F.grid_sample(layers, grid, align_corners=False)

    def _relight(self, image: Tensor) -> Tensor:
        gain, slope, gamma, noise = _draw(4, image)[..., None, None, None]
        depth = torch.linspace(-1, 1, image.shape[2], device=image.device)[:, None]
        speckle = 1 + self.speckle * noise * torch.randn_like(image)
        return (image ** (self.gain**gamma) * self.gain ** (gain + slope * depth) * speckle).clamp(0, 1)


def _draw(count: int, batch: Tensor) -> Tensor:
    """`count` values in [-1, 1) for each sample."""
    return 2 * torch.rand(count, len(batch), device=batch.device) - 1


class RandWindowd(Transform):
    """Cuts a random window from each frame, for a model that slides one over a higher resolution."""

    def __init__(self, window: int) -> None:
        self.window = window

    def __call__(self, data: Mapping[str, Tensor]) -> dict[str, Tensor]:
        image, side = data["image"], self.window
        if image.shape[-1] == side:
            return dict(data)
        corners = torch.randint(image.shape[-1] - side + 1, (len(image), 2)).tolist()

        def cut(batch: Tensor) -> Tensor:
            return torch.stack([batch[i, :, y : y + side, x : x + side] for i, (y, x) in enumerate(corners)])

        return {**data, **{key: cut(data[key]) for key in _KEYS}}
