"""What a reader finds in a file, before the user's settings are applied."""

from dataclasses import dataclass, field

import numpy as np

from microseg_monai.core.geometry import Box, Spacing
from microseg_monai.core.scan import Storage


@dataclass
class Evidence:
    """What a file's header says about geometry. Arrays have one value per stored frame."""

    spacing: Spacing | None = None
    spacing_source: str = ""
    tissue_box: Box | None = None
    angle_tags: dict[str, np.ndarray] = field(default_factory=dict)  # those that vary, by keyword
    stack_positions: np.ndarray | None = None
    stack_source: str = ""
    micro_ultrasound: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass
class StoredImage:
    """Pixels as (frames, rows, columns), in their stored type and order."""

    pixels: np.ndarray
    storage: Storage
    evidence: Evidence = field(default_factory=Evidence)
    synthetic: bool = False
    segments: dict[str, tuple[int, int]] = field(default_factory=dict)  # Slicer's: name to (layer, value)
