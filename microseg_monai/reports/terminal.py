"""Summaries as lines for a terminal."""

from collections.abc import Mapping
from typing import Any


def case_line(result: Mapping[str, Any]) -> str:
    if result["volume_ml"] is None:
        line = f"gland in {result['frames_with_gland']} of {result['frames']} frames"
        line += f". {result['no_volume_reason']}" if result["frames"] > 1 else ""
    else:
        line = f"{'at least ' * result['volume_is_lower_bound']}{result['volume_ml']:.1f} ml"
        if result["psa_density"] is not None:
            line += f", PSA density {'at most ' * result['psa_density_is_upper_bound']}{result['psa_density']:.3f}"
    checks = ", ".join(flag["code"].replace("_", " ") for flag in result["flags"])
    return f"{result['case']}: {line}" + f" (check: {checks})" * bool(checks)


def scan_lines(scan: Mapping[str, Any]) -> list[str]:
    geometry = scan["geometry"]
    spacing, box = geometry["spacing_mm"], geometry["tissue_box"]
    span = geometry["angle_range_deg"] or geometry["position_range_mm"]
    positions = "slice_positions_mm" if geometry["kind"] == "stack" else "angles_deg"
    values = {
        "geometry": geometry["kind"],
        "spacing_mm": "{:.6g} (row) × {:.6g} (column)".format(*spacing) if spacing else "unknown",
        positions: "{:g} to {:g}".format(*span) if span else "unknown",
        "probe_radius_mm": geometry["probe_radius_mm"],
        "probe_side": geometry["probe_side"],
        "tissue_box": "rows {top} to {bottom}, columns {left} to {right}".format(**box),
        "positive_angles_towards": geometry["positive_angles_towards"],
        "columns_towards": geometry["columns_towards"],
    }
    lines = [f"  {scan['frames']} frames of {scan['columns']} × {scan['rows']}, case {scan['case']}"]
    for name, value in values.items():
        if value is not None:
            source = geometry["sources"].get(name)
            lines.append(f"  {name}: {value}" + f"  [{source}]" * bool(source))
    return (
        lines
        + [f"  Note: {note}" for note in geometry["notes"]]
        + [f"  A volume needs {need}" for need in geometry["missing"]]
    )


def score_lines(summary: Mapping[str, Any]) -> list[str]:
    def figure(value: float | None, digits: int) -> str:
        return "none" if value is None else f"{value:.{digits}f}"

    paper, strict, volume = summary["paper"], summary["strict"], summary["volume"]
    distance = f"{figure(strict['hd95_mm'], 2)} mm (spacing: {strict['spacing_source']})"
    if strict["hd95_mm"] is None:
        distance = f"{figure(strict['hd95_px'], 1)} pixels (give --spacing for millimetres)"
    fixed = f"{figure(paper['hd95_mm'], 2)} mm (spacing: {paper['spacing_source']})"
    lines = [
        f"{summary['cases']} cases of the {summary['part']} part",
        f"paper:  Dice {figure(paper['dice'], 4)}, HD95 {fixed}",
        f"strict: Dice {figure(strict['dice'], 4)}, HD95 {distance}",
        f"        {strict['missed_frames']} missed and {strict['spurious_frames']} spurious frames",
    ]
    if volume:
        lines.append(
            f"volume: bias {volume['bias_ml']:+.2f} ml, mean error {volume['mean_absolute_error_percent']:.1f}% "
            f"in {volume['cases']} of {summary['cases']} cases"
        )
    return lines + summary["notices"]
