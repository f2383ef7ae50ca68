"""Mask clean-up as a transform."""

from collections.abc import Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import MapTransform

from microseg_monai.cleanup import clean_mask
from microseg_monai.components.axes import to_frames, to_host

CLEANUP_KEY = "cleanup"


class CleanMaskd(MapTransform):
    """Fills holes and removes islands in place, and says how much under the key `cleanup`."""

    def __init__(self, keys: KeysCollection, enabled: bool = True) -> None:
        super().__init__(keys)
        self.enabled = enabled

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        cleaned = dict(data)
        for key in self.key_iterator(data) if self.enabled else ():
            mask = to_frames(data[key]).byte().cpu().contiguous().numpy()
            cleaned[CLEANUP_KEY] = clean_mask(mask)
            cleaned[key] = to_host(mask)
        return cleaned
