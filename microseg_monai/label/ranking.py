"""Which case to annotate next."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Storage
from microseg_monai.label.datastore import SweepDatastore
from microseg_monai.label.labels import TRAINEE, Labels
from microseg_monai.label.models import Models

logger = logging.getLogger(__name__)

_SAMPLED_FRAMES = 12
_PATIENCE_SECONDS = 10


class ScoreUncertainty(ScoringMethod):
    """Scores some frames of each case. A score stands until the scan or the weights change."""

    def __init__(self, labels: Labels, models: Models) -> None:
        super().__init__("How unsure the model is about each case")
        self.labels, self.models = labels, models

    def __call__(self, request: dict[str, Any], datastore: SweepDatastore) -> dict[str, Any]:
        return {"waiting": len(self.update(datastore.get_unlabeled_images(), math.inf))}

    def update(self, cases: Sequence[str], seconds: float) -> list[str]:
        """Returns the cases that there was no time for."""
        deadline, waiting = time.monotonic() + seconds, []
        for case in cases:
            pipeline = self.models.pipeline
            version = [pipeline.model.summary["weights_sha256"], self.labels.cases.version(case)]
            if self.labels.notes(case, "uncertainty").get("version") == version:
                continue
            if time.monotonic() > deadline:
                waiting.append(case)
                continue
            try:
                scan = self.labels.cases.read(case)
                some = scan.frames[:: math.ceil(len(scan.frames) / _SAMPLED_FRAMES)]
                sample = replace(scan, frames=some, geometry=replace(scan.geometry, positions=None), storage=Storage())
                found: dict[str, Any] = {"score": pipeline(sample, live=True).uncertainty.score}
            except InputError as error:
                logger.warning("%s", error)
                found = {"unreadable": True}
            self.labels.note(case, "uncertainty", found | {"version": version}, replace=True)
        return waiting


class MostUncertain(Strategy):
    def __init__(self, scorer: ScoreUncertainty) -> None:
        super().__init__("Cases that wait for the expert, then those that the model is least sure of")
        self.scorer, self.labels = scorer, scorer.labels
        self.offered: set[str] = set()

    def __call__(self, request: dict[str, Any], datastore: SweepDatastore) -> dict[str, Any] | None:
        datastore.refresh()
        cases = datastore.get_unlabeled_images()
        waiting = self.scorer.update(cases, _PATIENCE_SECONDS)
        notes = {case: self.labels.notes(case, "uncertainty") for case in cases}
        if not (cases := [case for case in cases if not notes[case].get("unreadable")]):
            return None
        if self.offered >= set(cases):  # a skipped case comes back once the others have been seen
            self.offered.clear()

        def priority(case: str) -> tuple[bool, bool, float]:
            return case not in self.offered, bool(self.labels.path(case, TRAINEE)), notes[case].get("score", -1)

        case = max(cases, key=priority)
        self.offered.add(case)
        found = {"id": case, "uncertainty": notes[case].get("score"), "has_trainee_label": priority(case)[1]}
        return found | {"cases_not_yet_scored": len(waiting)}
