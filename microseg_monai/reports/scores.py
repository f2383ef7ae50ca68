"""The files that an evaluation writes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from microseg_monai.core.errors import OutputError
from microseg_monai.core.files import atomic, refuse_unless_ours, write_json
from microseg_monai.core.version import __version__
from microseg_monai.io.tables import write_table
from microseg_monai.metrics.protocols import CaseScores, summarise
from microseg_monai.metrics.volumes import volume_agreement

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ScoredCase:
    name: str
    patient: str
    scores: CaseScores
    spacing_source: str
    truth_ml: float | None
    predicted_ml: float | None
    seen_in_training: bool | None
    angles: list[float] | None = None
    picture: dict[str, Any] | None = None

    def row(self) -> dict[str, Any]:
        both = self.truth_ml is not None and self.predicted_ml is not None
        return {
            "case": self.name,
            "patient": self.patient,
            **{f"paper_{key}": value for key, value in self.scores.paper.items()},
            **{f"strict_{key}": value for key, value in self.scores.strict.items()},
            "spacing_source": self.spacing_source,
            "truth_volume_ml": self.truth_ml,
            "predicted_volume_ml": self.predicted_ml,
            "volume_error_ml": self.predicted_ml - self.truth_ml if both else None,  # type: ignore[operator]
            "seen_in_training": self.seen_in_training,
        }


def refuse_foreign_scores(folder: Path) -> None:
    refuse_unless_ours(folder / "cases.csv", r"case,patient,paper_dice,.*,seen_in_training\r\n")
    refuse_unless_ours(folder / "frames.csv", r"case,frame,status,.*,spacing_source\r\n")
    refuse_unless_ours(folder / "summary.json", r'{\s+"format_version": \d+,\s+"package_version"')
    summary, plot = folder / "summary.json", folder / "bland_altman.png"
    was_plotted = json.loads(summary.read_bytes())["volume"] if summary.is_file() else (folder / "cases.csv").is_file()
    if plot.exists() and not was_plotted:
        raise OutputError(f"{plot}: was not written by this command; move it, or choose another --output")


def summarise_scores(cases: Sequence[ScoredCase]) -> dict[str, Any]:
    protocols = summarise([case.scores for case in cases])
    protocols["strict"]["spacing_source"] = "; ".join(sorted({case.spacing_source for case in cases}))
    summary = {"format_version": FORMAT_VERSION, "package_version": __version__, "cases": len(cases)}
    return summary | protocols | {"volume": volume_agreement(_volumes(cases))}


def _volumes(cases: Sequence[ScoredCase]) -> list[tuple[float, float]]:
    return [(case.truth_ml, case.predicted_ml) for case in cases if case.truth_ml and case.predicted_ml is not None]


def write_scores(folder: Path, cases: Sequence[ScoredCase], summary: dict[str, Any]) -> None:
    """`summary.json` is removed first and written last, so its presence means whole."""
    (folder / "summary.json").unlink(missing_ok=True)
    (folder / "bland_altman.png").unlink(missing_ok=True)
    write_table(folder / "cases.csv", (case.row() for case in cases))
    frames = (
        {"case": case.name, "frame": index, **frame, "spacing_source": case.spacing_source}
        for case in cases
        for index, frame in enumerate(case.scores.frames)
    )
    write_table(folder / "frames.csv", frames)
    if summary["volume"]:
        _plot_bland_altman(folder / "bland_altman.png", _volumes(cases), summary["volume"])
    write_json(folder / "summary.json", summary)


def _plot_bland_altman(path: Path, volumes: list[tuple[float, float]], agreement: dict[str, Any]) -> None:
    from matplotlib.figure import Figure

    truth, predicted = np.array(volumes).T
    figure = Figure(figsize=(6, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.scatter((truth + predicted) / 2, predicted - truth, s=18)
    axes.axhline(agreement["bias_ml"], color="black", label=f"Bias {agreement['bias_ml']:+.2f} ml")
    if limits := agreement["limits_of_agreement_ml"]:
        axes.axhline(limits[0], color="grey", linestyle="--", label="95% limits: {:+.2f} to {:+.2f} ml".format(*limits))
        axes.axhline(limits[1], color="grey", linestyle="--")
    axes.set(xlabel="Mean of predicted and true volume (ml)", ylabel="Predicted − true volume (ml)")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial)
