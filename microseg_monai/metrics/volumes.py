"""Agreement between predicted and true volumes, after Bland and Altman."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def volume_agreement(volumes: Sequence[tuple[float, float]]) -> dict[str, Any] | None:
    """`volumes` holds (true, predicted) millilitres."""
    if not volumes:
        return None
    pairs = np.array(volumes)
    errors = pairs[:, 1] - pairs[:, 0]
    bias = float(errors.mean())
    reach = 1.96 * float(errors.std(ddof=1)) if len(errors) > 1 else None
    return {
        "cases": len(pairs),
        "bias_ml": bias,
        "limits_of_agreement_ml": None if reach is None else [bias - reach, bias + reach],
        "mean_absolute_error_ml": float(np.abs(errors).mean()),
        "mean_absolute_error_percent": float(100 * np.abs(errors / pairs[:, 0]).mean()),
    }
