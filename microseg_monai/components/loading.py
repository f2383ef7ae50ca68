"""Transforms that read scans and labelled cases. Each leaves the `Scan` under the key `scan`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform
from monai.utils import MetaKeys

from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.core.scan import Scan
from microseg_monai.datasets.cases import load_case
from microseg_monai.io.masks import grid_affine
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.scans import load_scan

SCAN_KEY = "scan"


def scan_meta(scan: Scan) -> dict[str, Any]:
    """A fan's affine is a placeholder. Its real geometry is in the other entries, which exist only if known."""
    affine = grid_affine(scan)
    known = {"positions": scan.geometry.positions, "spacing_mm": scan.spacing}
    meta = {key: np.array(value) for key, value in known.items() if value is not None}
    grid = {MetaKeys.AFFINE: affine.copy(), MetaKeys.ORIGINAL_AFFINE: affine.copy()}
    return meta | grid | {MetaKeys.SPATIAL_SHAPE: np.array(scan.frames.shape[::-1]), "geometry": scan.geometry.kind}


def _image(scan: Scan) -> MetaTensor:
    meta = scan_meta(scan)
    return MetaTensor(to_host(scan.frames), meta.pop(MetaKeys.AFFINE), meta)


class LoadScand(Transform):
    """Reads `image` (a file, a DICOM folder or zip, an array or a `Scan`) as uint8 (1, columns, rows, frames).

    Args:
        geometry: the keyword arguments of `GeometryOptions`.
    """

    def __init__(self, geometry: Mapping[str, Any] | None = None) -> None:
        self.options = GeometryOptions(**geometry or {})

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        scan = load_scan(data["image"], self.options)
        return {**data, "image": _image(scan), SCAN_KEY: scan}


class LoadCased(Transform):
    """Reads a datalist entry's `image`, `label` and `non_expert`, checking that they share one grid.

    Without a second reader, `non_expert` is the label itself, so that no pixel is hard.
    """

    def __init__(self, geometry: Mapping[str, Any] | None = None, label: int | str | None = None) -> None:
        self.options, self.label = GeometryOptions(**geometry or {}), label

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        case = load_case(data, self.options, self.label)
        label = to_host(case.truth)
        second = to_host(case.other_readers[0]) if case.other_readers else label
        return {"image": _image(case.scan), "label": label, "non_expert": second, SCAN_KEY: case.scan}


class ProbeDownd(MapTransform):
    """Networks see the probe at the bottom. Flips a scan whose probe is on top, or flips its mask back."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        scan = data.get(SCAN_KEY)
        flipped = self.key_iterator(data) if scan and scan.geometry.probe_side == "top" else ()
        return {**data, **{key: data[key].flip(2) for key in flipped}}


class FileOrderd(MapTransform):
    """Puts a mask's frames back in the order of its scan's file, which is the one that a host's viewer shows."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        in_file_order = data[SCAN_KEY].in_file_order
        return {
            **data,
            **{key: to_host(in_file_order(to_frames(data[key]).numpy())) for key in self.key_iterator(data)},
        }
