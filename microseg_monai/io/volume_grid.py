"""What the affine of a NIfTI, NRRD or MHA file says about geometry."""

from typing import Any

import numpy as np

from microseg_monai.core.scan import Storage
from microseg_monai.io.stored import Evidence, StoredImage


def stored_volume(pixels: np.ndarray, affine: np.ndarray, header: Any = None, doubt: str = "") -> StoredImage:
    """`doubt` says why the affine's steps may not be millimetres."""
    along_row, along_column, across = affine[:3, :3].T
    column_mm, row_mm = float(np.linalg.norm(along_row)), float(np.linalg.norm(along_column))
    evidence = Evidence()
    if doubt:
        evidence.notes.append(doubt)
    elif np.allclose([row_mm, column_mm], 1, atol=1e-6) or not min(row_mm, column_mm) > 0:
        evidence.notes.append("The header's spacing is a placeholder, not millimetres.")
    else:
        # Headers are float32; seven digits are all that they hold.
        evidence.spacing = (float(f"{row_mm:.7g}"), float(f"{column_mm:.7g}"))
        evidence.spacing_source = "file header"
        step = abs(np.cross(along_row, along_column) @ across) / (row_mm * column_mm)
        if step > 0:
            evidence.stack_positions, evidence.stack_source = step * np.arange(len(pixels)), "file header"
    return StoredImage(pixels, Storage("volume", affine, header), evidence)
