"""The files that a study writes."""

import base64
import io
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from microseg_monai.core.errors import OutputError, reading
from microseg_monai.core.files import file_sha256, write_json, write_text
from microseg_monai.core.version import __version__
from microseg_monai.io.tables import write_table
from microseg_monai.reports.pages import render
from microseg_monai.reports.study_tables import Row, StudyTables

FORMAT_VERSION = 1
_TABLES = ("summary", "cases", "comparisons", "disagreement")
_FILES = (*(f"{name}.csv" for name in _TABLES), "runs.csv", "report.html")
_RECORD = "study.json"


def refuse_foreign_study(folder: Path) -> None:
    ours = _written(folder)
    for path in (folder / name for name in _FILES):
        if path.is_file() and file_sha256(path) not in ours.get(path.name, []):
            raise OutputError(f"{path}: was edited, or not written by a study; move it, or choose another --output")


def _written(folder: Path) -> dict[str, list[str]]:
    if not (path := folder / _RECORD).is_file():
        return {}
    with reading(path, "a study's record", OutputError):
        return dict(json.loads(path.read_bytes())["files"])


def write_study(folder: Path, tests: Sequence[StudyTables], overrides: Mapping[str, Any]) -> Path:
    """`overrides` are the settings in which the study departs from its plan. Returns the report's path."""
    staged = folder / "runs" / ".partial-tables"
    with FileLock(folder / "runs" / ".lock"):
        for name in _TABLES:
            write_table(
                staged / f"{name}.csv", ({"set": test.name, **row} for test in tests for row in getattr(test, name))
            )
        write_table(staged / "runs.csv", tests[0].runs)
        plots = {test.name: _plot_disagreement(test.disagreement) for test in tests if test.disagreement}
        write_text(staged / "report.html", render("study.html", tests=tests, plots=plots, overrides=overrides))

        refuse_foreign_study(folder)
        # Each file is recorded with the hash that it has and the one that it gets, so a kill here loses neither.
        places = {name: (folder / name, staged / name) for name in _FILES}
        files = {name: [file_sha256(path) for path in both if path.is_file()] for name, both in places.items()}
        write_json(folder / _RECORD, {"format_version": FORMAT_VERSION, "package_version": __version__, "files": files})
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
        for name in _FILES:
            (staged / name).rename(folder / name)
        shutil.rmtree(staged)
    return folder / "report.html"


def _plot_disagreement(rows: Sequence[Row]) -> str:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), dpi=130, layout="constrained")
    axes, readers = figure.subplots(), list(dict.fromkeys(row["reader"] for row in rows))
    for reader in readers:
        points = [(row["place"], row["disagreement_px"]) for row in rows if row["reader"] == reader]
        axes.plot(*zip(*points, strict=True), marker="o", markersize=3)
    across = "Angle (°)" if rows[0]["axis"] == "angle_deg" else "Place in the sweep (%); the angles are not known"
    axes.set(xlabel=across, ylabel="Pixels that differ, per frame", ylim=(0, None))
    for text in axes.legend(axes.lines, [f" {reader}" for reader in readers], frameon=False).get_texts():
        text.set_parse_math(False)
    figure.savefig(png := io.BytesIO(), format="png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
