"""Agreement between predicted and true volumes, after Bland and Altman."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def volume_agreement(volumes: Sequence[tuple[float, float | None]]) -> dict[str, Any] | None:
    """`volumes` holds (true, predicted) millilitres. None if no case has a true volume."""
    if not volumes:
        return None
    pairs = np.array([pair for pair in volumes if pair[1] is not None]).reshape(-1, 2)
    counts = {"cases": len(pairs), "cases_without_predicted_volume": len(volumes) - len(pairs)}
    if not len(pairs):
        return counts
    errors = pairs[:, 1] - pairs[:, 0]
    bias = float(errors.mean())
    reach = 1.96 * float(errors.std(ddof=1)) if len(errors) > 1 else None
    return counts | {
        "bias_ml": bias,
        "limits_of_agreement_ml": None if reach is None else [bias - reach, bias + reach],
        "mean_absolute_error_ml": float(np.abs(errors).mean()),
        "mean_absolute_error_percent": float(100 * np.abs(errors / pairs[:, 0]).mean()),
    }
