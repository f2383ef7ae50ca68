"""The loss's targets, derived on the device from one sample or a batch of (1, rows, columns) masks."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from monai.config import KeysCollection
from monai.transforms import MapTransform, Transform
from monai.utils import ensure_tuple

from microseg_monai.losses import hard_region
from microseg_monai.resizing import bilinear, truncate


class LabelScalesd(MapTransform):
    """Replaces each mask by a list of it at 1, 1/2, 1/4 and 1/8 of its size.

    Args:
        soft: keep partial coverage. The papers keep only fully covered pixels, which erodes the mask.
    """

    def __init__(self, keys: KeysCollection, soft: bool = False) -> None:
        super().__init__(keys)
        self.soft = soft

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        scaled = dict(data)
        for key in self.key_iterator(data):
            mask = data[key]
            rows, columns = mask.shape[-2:]
            batch = mask.reshape(-1, 1, rows, columns)
            smaller = (bilinear(batch, (rows // step, columns // step)) for step in (2, 4, 8))
            smaller = (scale.reshape(*mask.shape[:-2], *scale.shape[-2:]) for scale in smaller)
            scaled[key] = [mask, *(scale if self.soft else truncate(scale) for scale in smaller)]
        return scaled


class HardRegiond(Transform):
    """Adds `hard`: where `label` and `non_expert` disagree, dilated. Without `non_expert`, nothing is hard.

    Args:
        dilations: the side of the dilating square at each scale, finest first.
    """

    def __init__(self, dilations: Sequence[int] = (4, 3, 2, 1)) -> None:
        self.dilations = dilations

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        labels = data["label"]
        scales = (ensure_tuple(masks, wrap_array=True) for masks in (labels, data.get("non_expert", labels)))
        hard = [hard_region(*scale) for scale in zip(*scales, self.dilations, strict=False)]
        return {**data, "hard": hard if isinstance(labels, Sequence) else hard[0]}
