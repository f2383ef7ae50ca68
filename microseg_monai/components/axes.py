"""The one place where axis order changes between MONAI's hosts and us. Both directions are views."""

import numpy as np
import torch
from monai.data import MetaTensor
from torch import Tensor


def to_host(frames: np.ndarray | Tensor) -> Tensor:
    """([channels,] frames, rows, columns) as (channels, columns, rows, frames), which is how MONAI loads a volume."""
    if isinstance(frames, np.ndarray):
        frames = torch.from_numpy(np.require(frames, requirements=["C", "W"]))
    return (frames[None] if frames.ndim == 3 else frames).permute(0, 3, 2, 1)


def to_frames(volume: Tensor) -> Tensor:
    """(1, columns, rows, frames) as plain (frames, rows, columns)."""
    return (volume.as_tensor() if isinstance(volume, MetaTensor) else volume)[0].permute(2, 1, 0)
