"""The dataset's other readers, scored against the expert."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, other_readers
from microseg_monai.io.masks import read_mask
from microseg_monai.reports.scores import ScoredCase

_BIN_DEGREES, _BIN_PERCENT = 10, 5


class ReaderMasks:
    """A reader is known by the folder that holds their masks."""

    def __init__(self, reader: str, label: int | str | None) -> None:
        self.reader, self.label = reader, label

    def mask(self, case: Case, scan: Scan) -> Mask:
        path = next(path for path in other_readers(case) if path.parent.name == self.reader)
        return read_mask(path, scan, self.label, trust_order=bool(case.get("public")))

    def was_trained_on(self, scan: Scan) -> None:
        return None

    def describe(self) -> dict[str, Any]:
        return {"model": None, "notices": []}


def cases_by_reader(cases: Sequence[Case]) -> dict[str, list[Case]]:
    found = defaultdict(list)
    for case in cases:
        for reader in {path.parent.name for path in other_readers(case)}:
            found[reader].append(case)
    return dict(sorted(found.items()))


def disagreement(scored: Sequence[ScoredCase]) -> Iterator[dict[str, Any]]:
    """The mean area on which a reader and the expert differ, by angle or, without angles, by place in the sweep."""
    by_angle = all(case.angles for case in scored)
    axis, step = ("angle_deg", _BIN_DEGREES) if by_angle else ("percent_of_sweep", _BIN_PERCENT)
    bins = defaultdict(list)
    for case in scored:
        frames = case.scores.frames
        places = case.angles if by_angle and case.angles else np.linspace(0, 100, len(frames)).tolist()
        for place, frame in zip(places, frames, strict=True):
            both = frame["truth_pixels"] + frame["predicted_pixels"]
            bins[round(place / step) * step].append(both * (1 - (frame["strict_dice"] or 0)))
    for place, areas in sorted(bins.items()):
        yield {"axis": axis, "place": place, "frames": len(areas), "disagreement_px": float(np.mean(areas))}
