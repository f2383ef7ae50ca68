"""Prostate segmentation on micro-ultrasound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from microseg_monai.core.errors import MicrosegError
from microseg_monai.core.version import __version__

if TYPE_CHECKING:
    from microseg_monai.core.scan import Scan
    from microseg_monai.io.scans import find_scans, read_scan
    from microseg_monai.weights.model import load_network
    from microseg_monai.workflows.ensembling import ensemble
    from microseg_monai.workflows.evaluation import evaluate
    from microseg_monai.workflows.measuring import measure_mask
    from microseg_monai.workflows.segmenter import Segmenter, segment_all
    from microseg_monai.workflows.study.running import study
    from microseg_monai.workflows.training import train

# Imported on first use: torch and MONAI take seconds to load, and reading a scan needs neither.
_HOMES = {
    "Scan": "core.scan",
    "Segmenter": "workflows.segmenter",
    "ensemble": "workflows.ensembling",
    "evaluate": "workflows.evaluation",
    "find_scans": "io.scans",
    "load_network": "weights.model",
    "measure_mask": "workflows.measuring",
    "read_scan": "io.scans",
    "segment_all": "workflows.segmenter",
    "study": "workflows.study.running",
    "train": "workflows.training",
}

__all__ = [
    "MicrosegError",
    "Scan",
    "Segmenter",
    "__version__",
    "ensemble",
    "evaluate",
    "find_scans",
    "load_network",
    "measure_mask",
    "read_scan",
    "segment_all",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
