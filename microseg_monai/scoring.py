"""Score masks on a dataset's untouched native labels. Nothing here needs torch."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from microseg_monai.core.errors import InputError, raise_if_any
from microseg_monai.core.files import PathLike
from microseg_monai.core.ranks import ALONE, Ranks
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, load_case
from microseg_monai.datasets.check import try_each
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.patients import patient_of
from microseg_monai.fan.measure import imaged_volume_ml, measure
from microseg_monai.io.options import GeometryOptions
from microseg_monai.metrics.protocols import score_case
from microseg_monai.reports.pictures import worst_frame
from microseg_monai.reports.scores import ScoredCase, refuse_foreign_scores, summarise_scores, write_scores
from microseg_monai.reports.terminal import score_lines

logger = logging.getLogger(__name__)


class Predictions(Protocol):
    def mask(self, case: Case, scan: Scan) -> Mask: ...

    def was_trained_on(self, scan: Scan) -> bool | None: ...

    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Scoring:
    """How a dataset is read and scored. With `pictures`, each case also gets one of its worst frame."""

    geometry: Mapping[str, Any] | None = None
    label: int | str | None = None
    ranks: Ranks = ALONE
    pictures: bool = False

    @cached_property
    def options(self) -> GeometryOptions:
        return GeometryOptions(**self.geometry or {})

    @property
    def identity(self) -> str:
        """Changes with the options, and with the content of the tables that they name."""
        return repr((self.options.identity, self.label))

    def problems(self, cases: Sequence[Case]) -> list[str]:
        return try_each(cases, lambda case: load_case(case, self.options, self.label).scan.name, "Checking")[1]

    def dataset(self, data: PathLike | None, predictions: Predictions, output: PathLike) -> dict[str, Any]:
        """Scores the test part, if there is one, and returns the summary."""
        dataset = open_dataset(data)
        refuse_foreign_scores(Path(output))
        self.options.refuse_shared_rows(dataset.sources)
        part, cases = list(dataset.parts.items())[-1]
        scored = self.cases(cases, predictions, dataset.path)
        if not any(frame["truth_pixels"] for case in scored for frame in case.scores.frames):
            raise InputError(f"{dataset.path}: every mask of the {part} part is empty; check them, and --label")
        context: dict[str, Any] = predictions.describe() | {"part": part}
        context["notices"] += dataset.leaks(part)
        return self.report(output, scored, context)

    def cases(self, cases: Sequence[Case], predictions: Predictions, source: object) -> list[ScoredCase]:
        """Any bad case stops it: leaving one out would flatter the mean."""
        scored, problems = try_each(self.ranks.share(cases), partial(self._case, predictions), "Scoring")
        raise_if_any(self.ranks.collect(problems), f"{source} cannot be scored")
        return _without_identifiers(self.ranks.collect(scored))

    def report(self, output: PathLike, scored: Sequence[ScoredCase], context: dict[str, Any]) -> dict[str, Any]:
        if seen := sum(bool(case.seen_in_training) for case in scored):
            context["notices"].append(f"The model was trained on {seen} of these {len(scored)} scans: this is no test.")
        summary = summarise_scores(scored) | context
        if self.ranks.is_first:
            write_scores(Path(output), scored, summary)
            logger.info("\n".join(score_lines(summary)))
        return summary

    def _case(self, predictions: Predictions, case: Case) -> ScoredCase:
        labelled = load_case(case, self.options, self.label)
        scan, truth = labelled.scan, labelled.truth
        predicted = predictions.mask(case, scan)
        truth_ml = predicted_ml = None
        if not scan.geometry.missing and (truth_ml := measure(scan, truth).volume_ml):
            predicted_ml = imaged_volume_ml(scan, predicted)
        return ScoredCase(
            scan.name,
            patient_of(case),
            score_case(truth, predicted, scan.spacing, labelled.other_readers),
            scan.geometry.sources.get("spacing_mm", "unknown"),
            truth_ml,
            predicted_ml,
            predictions.was_trained_on(scan),
            None if scan.angles is None else scan.angles.tolist(),
            worst_frame(scan, truth, predicted) if self.pictures else None,
        )


def _without_identifiers(cases: Sequence[ScoredCase]) -> list[ScoredCase]:
    """A patient is called after their first case, because an ID or a DICOM folder's name identifies a person."""
    uses, patients, renamed = Counter[str](), dict[str, str](), []
    for case in cases:
        uses[case.name] += 1
        name = case.name if uses[case.name] == 1 else f"{case.name} ({uses[case.name]})"
        renamed.append(replace(case, name=name, patient=patients.setdefault(case.patient, name)))
    return renamed
