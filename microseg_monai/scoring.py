"""Score masks on a dataset's untouched native labels. Nothing here needs torch."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from microseg_monai.core.errors import InputError, raise_if_any
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, load_case, patient_of
from microseg_monai.datasets.check import try_each
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.pairing import MaskIndex, images_in, last_number
from microseg_monai.fan.measure import measure
from microseg_monai.io.masks import read_mask
from microseg_monai.io.options import GeometryOptions
from microseg_monai.metrics.protocols import score_case
from microseg_monai.reports.batch_folder import refuse_foreign_table
from microseg_monai.reports.case_folder import stored_summary
from microseg_monai.reports.scores import FIRST_COLUMNS, ScoredCase, write_scores
from microseg_monai.reports.terminal import score_lines

logger = logging.getLogger(__name__)


class Predictions(Protocol):
    def mask(self, case: Case, scan: Scan) -> Mask: ...

    def was_trained_on(self, scan: Scan) -> bool | None: ...

    def describe(self) -> dict[str, Any]: ...


class StoredPredictions:
    """Masks named after their scans, or the output folder of `microseg segment`."""

    def __init__(self, folder: Path, label: int | str | None = None) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        in_cases = [path for name in ("mask.nii.gz", "mask.png") for path in folder.glob(f"[!.]*/{name}")]
        named = [(path.parent.name, path) for path in in_cases] + [(path.name, path) for path in images_in(folder)]
        self.folder, self.label = folder, label
        self.by_name, self.by_number = MaskIndex(named), MaskIndex(named, [last_number])
        self.models: dict[str, Any] = {}

    def mask(self, case: Case, scan: Scan) -> Mask:
        public = bool(case.get("public"))
        index = self.by_number if public else self.by_name
        names = Path(case["image"]).name, scan.name, Path(case["label"]).name
        if not (path := next(filter(None, map(index.find, names)), None)):
            raise InputError(f"{case['image']}: has no prediction in {self.folder}")
        if model := stored_summary(path.parent).get("model"):
            self.models[model["weights_sha256"]] = model
        return read_mask(path, scan, None if model else self.label, trust_order=public)

    def was_trained_on(self, scan: Scan) -> None:
        return None

    def describe(self) -> dict[str, Any]:
        models = list(self.models.values())
        notices = sorted({model["notice"] for model in models if model["notice"]})
        return {"model": models[0] if len(models) == 1 else None, "notices": notices}


def score_dataset(
    data: PathLike | None,
    predictions: Predictions,
    output: PathLike,
    geometry: Mapping[str, Any] | None = None,
    label: int | str | None = None,
) -> dict[str, Any]:
    """Scores the test part, if there is one. Any bad case stops it: leaving one out would flatter the mean."""
    dataset, options = open_dataset(data), GeometryOptions(**geometry or {})
    refuse_foreign_table(Path(output, "cases.csv"), FIRST_COLUMNS)

    def score(case: Case) -> ScoredCase:
        labelled = load_case(case, options, label)
        scan, truth = labelled.scan, labelled.truth
        predicted = predictions.mask(case, scan)
        truth_ml = predicted_ml = None
        if not scan.geometry.missing and (truth_ml := measure(scan, truth).volume_ml):
            predicted_ml = measure(scan, predicted).volume_ml if predicted.any() else 0.0
        return ScoredCase(
            scan.name,
            scan.name if scan.storage.format == "dicom" else patient_of(case),
            score_case(truth, predicted, scan.spacing, labelled.other_readers),
            scan.geometry.sources.get("spacing_mm", "unknown"),
            truth_ml,
            predicted_ml,
            predictions.was_trained_on(scan),
        )

    part, cases = list(dataset.parts.items())[-1]
    scored, problems = try_each(cases, score, "Scoring")
    raise_if_any(problems, f"{dataset.path} cannot be scored")
    context: dict[str, Any] = predictions.describe() | {"part": part}
    if seen := sum(bool(case.seen_in_training) for case in scored):
        context["notices"].append(f"The model was trained on {seen} of these {len(scored)} scans: this is no test.")
    summary = write_scores(Path(output), scored, context)
    logger.info("\n".join(score_lines(summary)))
    return summary
