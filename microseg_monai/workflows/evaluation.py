"""Scoring from Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.scoring import Scoring
from microseg_monai.stored_predictions import StoredPredictions


def evaluate(
    data: PathLike,
    output: PathLike,
    model: PathLike | None = None,
    predictions: PathLike | None = None,
    geometry: Mapping[str, Any] | None = None,
    label: int | str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Score a model or a folder of masks under both protocols, write the tables and return the summary.

    Args:
        geometry: the arguments of `read_scan`, as in `{"spacing": 0.04}`.
        settings: as for `Segmenter`.
    """
    if predictions and not model:
        if given := [name for name, value in settings.items() if value is not None]:
            raise InputError(f"Stored masks are scored as they are; {', '.join(given)} would need a model")
        return Scoring(geometry, label).dataset(data, StoredPredictions(Path(predictions), label), output)
    if predictions or not model:
        raise InputError("Give either --model or --predictions")
    from microseg_monai.components import Scorer, open_pipeline  # stored masks are scored without torch

    return Scorer(data, output, open_pipeline(model, geometry=geometry, **settings), geometry, label).run()
