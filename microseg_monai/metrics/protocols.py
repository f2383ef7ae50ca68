"""From frames to a case's scores, and from cases to a summary. `docs/scoring.md` defines both protocols."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from microseg_monai.core.geometry import Spacing
from microseg_monai.core.scan import Mask
from microseg_monai.core.threads import parallel_map
from microseg_monai.metrics.frames import FrameComparison, compare_frame

PAPER_SPACING_MM = 0.033586
Scores: TypeAlias = dict[str, Any]

_STRICT_MEANS = ("dice", "hd95_mm", "hd95_px", "surface_dice")
_COUNTS = ("frames_scored", "missed_frames", "spurious_frames")


@dataclass(frozen=True)
class CaseScores:
    paper: Scores
    strict: Scores
    frames: list[Scores] = field(repr=False)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def score_case(
    truth: Mask, prediction: Mask, spacing: Spacing | None, other_readers: Sequence[Mask] = ()
) -> CaseScores:
    if truth.shape != prediction.shape:
        raise ValueError(f"the truth is {truth.shape} but the prediction is {prediction.shape}")
    compared = parallel_map(
        lambda index: compare_frame(truth[index], prediction[index], spacing, [r[index] for r in other_readers]),
        range(len(truth)),
    )
    frames = [_frame_scores(frame, truth.shape[1:], spacing) for frame in compared]
    statuses = [frame.status for frame in compared]
    paper = {key: _mean(frame[f"paper_{key}"] for frame in frames) for key in ("dice", "hd95_mm")}
    both = sum(frame.truth_pixels + frame.predicted_pixels for frame in compared)
    hard = sum(frame.hard_pixels for frame in compared)
    strict = {key: _mean(frame[f"strict_{key}"] for frame in frames) for key in _STRICT_MEANS} | {
        "volume_dice": 2 * sum(frame.shared_pixels for frame in compared) / both if both else None,
        "hard_region_error": sum(frame.hard_pixels_wrong for frame in compared) / hard if hard else None,
        "frames_scored": len(statuses) - statuses.count("empty"),
        "missed_frames": statuses.count("missed"),
        "spurious_frames": statuses.count("spurious"),
    }
    return CaseScores(paper | {"frames_scored": statuses.count("found")}, strict, frames)


def _frame_scores(frame: FrameComparison, shape: Sequence[int], spacing: Spacing | None) -> Scores:
    hd95_px, hd95_mm, surface_dice = frame.hd95_px, frame.hd95_mm, frame.surface_dice
    if frame.status in ("missed", "spurious"):
        hd95_px = math.hypot(*shape)
        if spacing:
            hd95_mm, surface_dice = math.hypot(shape[0] * spacing[0], shape[1] * spacing[1]), 0.0
    return {
        "status": frame.status,
        "truth_pixels": frame.truth_pixels,
        "predicted_pixels": frame.predicted_pixels,
        "paper_dice": frame.dice if frame.status == "found" else None,
        "paper_hd95_mm": None if frame.hd95_px is None else frame.hd95_px * PAPER_SPACING_MM,
        "strict_dice": frame.dice,
        "strict_hd95_mm": hd95_mm,
        "strict_hd95_px": hd95_px,
        "strict_surface_dice": surface_dice,
    }


def summarise(cases: Sequence[CaseScores]) -> dict[str, Scores]:
    """Means over cases. Millimetres are given only if every scored case has them."""
    paper = [case.paper for case in cases if case.paper["frames_scored"]]
    strict = [case.strict for case in cases if case.strict["frames_scored"]]
    means = {key: _mean(case[key] for case in strict) for key in (*_STRICT_MEANS, "volume_dice", "hard_region_error")}
    if any(case["hd95_mm"] is None for case in strict):
        means["hd95_mm"] = means["surface_dice"] = None
    return {
        "paper": {
            **{key: _mean(case[key] for case in paper) for key in ("dice", "hd95_mm")},
            "spacing_source": f"fixed at {PAPER_SPACING_MM} mm, as published",
            "cases_scored": len(paper),
            "frames_scored": sum(case["frames_scored"] for case in paper),
        },
        "strict": {**means, "cases_scored": len(strict), **{key: sum(c[key] for c in strict) for key in _COUNTS}},
    }
