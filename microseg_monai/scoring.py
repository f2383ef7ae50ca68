"""Score masks on a dataset's untouched native labels. Nothing here needs torch."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from microseg_monai.core.errors import InputError, raise_if_any
from microseg_monai.core.files import PathLike
from microseg_monai.core.ranks import ALONE, Ranks
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, load_case, patient_of
from microseg_monai.datasets.check import try_each
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.pairing import MaskIndex, images_in, last_number
from microseg_monai.fan.measure import imaged_volume_ml, measure
from microseg_monai.io.masks import read_mask
from microseg_monai.io.options import GeometryOptions
from microseg_monai.metrics.protocols import score_case
from microseg_monai.reports.case_folder import stored_summary
from microseg_monai.reports.pictures import worst_frame
from microseg_monai.reports.scores import ScoredCase, refuse_foreign_scores, summarise_scores, write_scores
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
        self.folder, self.label = folder, label
        self.models: dict[str, Any] = {}
        self.ours: dict[str, tuple[Path, dict[str, Any]]] = {}  # by their scans' pixels, as names may repeat
        named = [(path.name, path) for path in images_in(folder)]
        for path in (path for name in ("mask.nii.gz", "mask.png") for path in folder.glob(f"[!.]*/{name}")):
            if "fingerprint" in (summary := stored_summary(path.parent)):
                self.ours[summary["fingerprint"]] = path, summary["model"]
            else:
                named.append((path.parent.name, path))
        self.by_name = MaskIndex(named)
        self.by_number = MaskIndex([entry for entry in named if "train" not in entry[0].lower()], [last_number])

    def mask(self, case: Case, scan: Scan) -> Mask:
        public = bool(case.get("public"))
        if self.ours and (ours := self.ours.get(scan.fingerprint())):
            self.models[ours[1]["weights_sha256"]] = ours[1]
            return read_mask(ours[0], scan, trust_order=public)
        index = self.by_number if public and "test" in scan.name else self.by_name
        names = Path(case["image"]).name, scan.name, Path(case["label"]).name
        if not (path := next(filter(None, map(index.find, names)), None)):
            raise InputError(f"{case['image']}: has no prediction in {self.folder}")
        return read_mask(path, scan, self.label, trust_order=public, or_binary=True)  # --label describes the truth

    def was_trained_on(self, scan: Scan) -> None:
        return None

    def describe(self) -> dict[str, Any]:
        models = list(self.models.values())
        notices = sorted({model["notice"] for model in models if model["notice"]})
        return {"model": models[0] if len(models) == 1 else None, "notices": notices}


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
        part, cases = list(dataset.parts.items())[-1]
        scored = self.cases(cases, predictions, dataset.path)
        context: dict[str, Any] = predictions.describe() | {"part": part}
        context["notices"] += dataset.leaks()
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
    names: dict[str, str] = {}
    for case in cases:
        if case.patient not in names:
            names[case.patient] = case.name if case.name not in names.values() else f"{case.name} ({len(names) + 1})"
    return [replace(case, patient=names[case.patient]) for case in cases]
