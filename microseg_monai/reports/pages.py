"""Self-contained HTML: one report per case, and an index of a batch."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from microseg_monai.core.threads import parallel_map
from microseg_monai.reports.pictures import cuts, doubt_overlay, frame_view
from microseg_monai.results import Result

_MOST_FRAMES = 300  # keeps a page near 10 MB
_FRAME_WIDTH = 560


@cache
def _templates() -> Environment:
    loader = PackageLoader("microseg_monai.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def case_page(result: Result, summary: Mapping[str, Any]) -> str:
    scan, measured = result.scan, result.measurements
    count, positions = len(scan.frames), scan.geometry.positions
    flagged = [frame for flag in measured.flags for frame in flag.frames[:12]]
    shown = sorted({*np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int).tolist(), *flagged})
    areas = measured.areas_px * (scan.spacing[0] * scan.spacing[1] if scan.spacing else 1)
    places = np.arange(1, count + 1) if positions is None else positions
    plot_x = (places - places[0]) / (np.ptp(places) or 1) * 100
    plot_y = 100 - areas / (areas.max() or 1) * 100
    unit, area_unit = "" if positions is None else scan.geometry.unit, "mm²" if scan.spacing else "pixels"

    maps = result.uncertainty.maps

    def frame(index: int) -> dict[str, Any]:
        place = "" if positions is None else f" at {places[index]:.1f}{unit}"
        caption = f"Frame {index + 1} of {count}{place}: {areas[index]:.0f} {area_unit}"
        view = frame_view(scan, result.mask, index, _FRAME_WIDTH).for_page()
        doubt = doubt_overlay(scan, maps[index])
        return {"index": index, "x": round(plot_x[index], 2), "caption": caption, "doubt": doubt, **view}

    plot = {
        "points": " ".join(f"{x:.2f},{y:.2f}" for x, y in zip(plot_x, plot_y, strict=True)),
        "against": {"fan": "angle", "stack": "position"}[scan.geometry.kind] if positions is not None else "frame",
        "ends": [f"{place:.0f}{unit}" for place in places[[0, -1]]],
        "peak": f"{areas.max():.0f} {area_unit}",
    }
    return render(
        "case.html",
        result=summary,
        frames=parallel_map(frame, shown),
        start=int(areas[shown].argmax()),
        plot=plot,
        cuts=cuts(result.reconstruction, 420) if result.reconstruction else [],
    )


def index_page(rows: Sequence[Mapping[str, Any]]) -> str:
    return render("index.html", rows=rows)
