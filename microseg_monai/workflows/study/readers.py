"""The dataset's other readers, scored against the expert."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, other_readers, read_other_mask
from microseg_monai.datasets.layouts import is_readers_folder
from microseg_monai.datasets.patients import patient_of
from microseg_monai.reports.scores import ScoredCase

_BIN_DEGREES, _BIN_PERCENT = 10, 5


class ReaderMasks:
    """For the cases of `cases_by_reader`."""

    def __init__(self, label: int | str | None) -> None:
        self.label = label

    def mask(self, case: Case, scan: Scan) -> Mask:
        return read_other_mask(case["reader_mask"], case, scan, self.label)

    def was_trained_on(self, scan: Scan) -> None:
        return None

    def describe(self) -> dict[str, Any]:
        return {"model": None, "notices": []}


def cases_by_reader(cases: Sequence[Case]) -> dict[str, dict[int, Case]]:
    """Each reader's cases, by their index. A reader has their folder's name, unless it may be a patient's folder."""
    patients = defaultdict(set)
    for case in cases:
        for path in other_readers(case):
            patients[path.parent.name].add(patient_of(case))
    found: dict[str, dict[int, Case]] = defaultdict(dict)
    for index, case in enumerate(cases):
        folders = [path.parent.name for path in other_readers(case)]
        for place, (path, folder) in enumerate(zip(other_readers(case), folders, strict=True), start=1):
            is_named = is_readers_folder(folder, bool(case.get("public")))
            is_theirs = folders.count(folder) == 1 and (len(patients[folder]) > 1 or is_named)
            found[folder if is_theirs else str(place)][index] = {**case, "reader_mask": path}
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
