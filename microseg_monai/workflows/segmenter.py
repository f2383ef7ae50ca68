"""Segmenting from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from monai.utils import ensure_tuple

from microseg_monai.components.pipeline import inference_config, open_pipeline
from microseg_monai.core.errors import InputError, unwrapped
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Scan
from microseg_monai.core.tissue import is_blank
from microseg_monai.io.psa import PsaOption
from microseg_monai.io.scans import ScanLike
from microseg_monai.results import Result


class Segmenter:
    """Loads a model once and segments any number of scans.

    Args:
        model: a trained bundle, a checkpoint (ours or the authors') or `hf://owner/repo/file`.
        settings: ids of the bundle's `inference.yaml`, such as `precision`, `device`, `fast` or `exact_paper`.
    """

    def __init__(self, model: PathLike, **settings: Any) -> None:
        if "psa" in settings:
            raise InputError("PSA belongs to a scan: give it to `segment`")
        self.pipeline, self._has_geometry = open_pipeline(model, **settings), bool(settings.get("geometry"))

    def segment(self, scan: ScanLike, psa: float | None = None) -> Result:
        """`scan` is a `Scan`, a path, or a grey array of (frames, rows, columns) or (rows, columns)."""
        if self._has_geometry and isinstance(scan, Scan):
            raise InputError("A Scan keeps the geometry that it was read with: give the options to `read_scan`")
        return self.pipeline(scan, PsaOption(psa).value)

    def segment_frame(self, frame: np.ndarray) -> np.ndarray:
        """The mask of one live (rows, columns) frame, from a single view and cleaned on its own."""
        result = self.pipeline(frame, live=True)
        mask = result.mask.reshape(frame.shape)
        # A network may find a gland even in nothing.
        return np.zeros_like(mask) if is_blank(result.scan.frames[0]) else mask


def segment_all(scans: PathLike | Sequence[PathLike], model: PathLike, output: PathLike, **settings: Any) -> list[Path]:
    """What `microseg segment` does. Returns the cases' folders."""
    places = {"dataset_dir": [Path(path) for path in ensure_tuple(scans)], "output_dir": Path(output)}
    parser = inference_config(model, **settings | places)
    with unwrapped():
        return parser.get_parsed_content("evaluator").run()
