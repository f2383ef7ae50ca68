"""Our reader behind MONAI's interface, for `LoadImage(reader=SweepReader())`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from monai.data import ImageReader
from monai.utils import MetaKeys, ensure_tuple

from microseg_monai.components.axes import to_host
from microseg_monai.components.loading import scan_meta
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Scan
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.scans import load_scan, only_scan


class SweepReader(ImageReader):
    """Gives (columns, rows, frames) in angle order. `geometry` takes the arguments of `GeometryOptions`."""

    def __init__(self, **geometry: Any) -> None:
        self.options = GeometryOptions(**geometry)

    def verify_suffix(self, filename: Sequence[PathLike] | PathLike) -> bool:
        return True  # DICOM files need have none

    def read(self, data: Sequence[PathLike] | PathLike, **kwargs: Any) -> Scan:
        return load_scan(only_scan(*ensure_tuple(data)), self.options)

    def get_data(self, img: Scan) -> tuple[np.ndarray, dict]:
        volume, meta = to_host(img.frames)[0].numpy(), scan_meta(img)
        return volume, meta | {MetaKeys.ORIGINAL_CHANNEL_DIM: float("nan")}
