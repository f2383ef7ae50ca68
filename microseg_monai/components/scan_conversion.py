"""Scan conversion as a transform."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from monai.utils import ensure_tuple

from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.components.loading import SCAN_KEY
from microseg_monai.fan.reconstruct import VOXEL_MM, ScanConverter


class ScanConvertd(MapTransform):
    """Turns uint8 (1, columns, rows, frames) on the frames of `scan` into (1, x, y, z) with a true affine.

    Args:
        mask_keys: those of `keys` that are masks and must stay binary.
    """

    def __init__(
        self, keys: KeysCollection, mask_keys: KeysCollection = ("pred", "label"), voxel_mm: float = VOXEL_MM
    ) -> None:
        super().__init__(keys)
        self.mask_keys, self.voxel_mm = ensure_tuple(mask_keys), voxel_mm

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        converter, converted = ScanConverter(data[SCAN_KEY], self.voxel_mm), dict(data)
        for key in self.key_iterator(data):
            frames = to_frames(data[key]).byte().cpu().contiguous().numpy()
            volume = (
                (converter.convert(frames, 255) > 127).view("u1")
                if key in self.mask_keys
                else converter.convert(frames)
            )
            converted[key] = MetaTensor(to_host(volume), torch.tensor(converter.affine))
        return converted
