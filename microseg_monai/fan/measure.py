"""Volume, extents and PSA density, or the reason why there are none."""

from dataclasses import asdict, dataclass, field
from typing import Any

import cv2
import numpy as np

from microseg_monai.core.scan import Mask, Scan
from microseg_monai.core.tissue import bounding_box
from microseg_monai.fan.flags import CUT_OFF, Flag, find_flags, gaps_across_gland
from microseg_monai.fan.layout import Layout

LARGEST_GAP = 10.0  # degrees in a fan, millimetres in a stack
_LARGEST_SPILL = 0.05  # of the mask, outside the imaged region
_USUAL_ML, _IMPOSSIBLE_ML = (5, 400), 3000
_CHECK_UNITS = "Check that the spacing is in millimetres and the angles are in degrees."


@dataclass(frozen=True, eq=False)
class Measurements:
    """Width, height and length are the gland's extents along the probe's x, y and z."""

    areas_px: np.ndarray = field(repr=False)
    flags: list[Flag]
    volume_ml: float | None = None
    no_volume_reason: str | None = None
    width_mm: float | None = None
    height_mm: float | None = None
    length_mm: float | None = None
    psa_ng_ml: float | None = None

    @property
    def is_lower_bound(self) -> bool:
        return self.volume_ml is not None and any(flag.code in CUT_OFF for flag in self.flags)

    @property
    def psa_density(self) -> float | None:
        return self.psa_ng_ml / self.volume_ml if self.volume_ml and self.psa_ng_ml is not None else None

    def summary(self) -> dict[str, Any]:
        return {
            "volume_ml": self.volume_ml,
            "volume_is_lower_bound": self.is_lower_bound,
            "no_volume_reason": self.no_volume_reason,
            "width_mm": self.width_mm,
            "height_mm": self.height_mm,
            "length_mm": self.length_mm,
            "psa_ng_ml": self.psa_ng_ml,
            "psa_density": self.psa_density,
            "psa_density_is_upper_bound": self.is_lower_bound and self.psa_density is not None,
            "frames_with_gland": int(np.count_nonzero(self.areas_px)),
            "flags": [asdict(flag) for flag in self.flags],
        }


def measure(scan: Scan, mask: Mask, psa: float | None = None) -> Measurements:
    """Integrates over the sweep: a pixel at radius ρ stands for ρ × Δθ × its area."""
    if mask.shape != scan.frames.shape:
        raise ValueError(f"the mask is {mask.shape} but the scan is {scan.frames.shape}")
    areas = np.array([cv2.countNonZero(frame) for frame in mask])
    flags, layout = find_flags(scan, mask, areas), Layout.of(scan)
    if layout is None:
        reason = f"A volume needs {' and '.join(scan.geometry.missing)}."
        return Measurements(areas, flags, no_volume_reason=reason, psa_ng_ml=psa)

    per_row, left, right = _row_counts(layout, mask)
    volume_ml = _integral_ml(layout, per_row)
    if objection := _objection(layout, areas, int(per_row.sum()), volume_ml):
        return Measurements(areas, flags, no_volume_reason=objection, psa_ng_ml=psa)
    if not _USUAL_ML[0] <= volume_ml <= _USUAL_ML[1]:
        flags.append(Flag("unusual_volume", f"Few glands measure {volume_ml:.3g} ml. {_CHECK_UNITS}"))
    frames, rows = np.nonzero(per_row)
    positions, radii = layout.planes[layout.plane_of[frames]], layout.radii[rows]
    x, y = layout.to_xy(positions, radii + np.array([[-0.5], [0.5]]) * layout.row_mm)
    # A stack's end frames have a thickness. A fan's widest points lie within its frames.
    ends = 0 if layout.is_fan else layout.shares[frames[[0, -1]]].mean()
    return Measurements(
        areas,
        flags,
        volume_ml=volume_ml,
        width_mm=float(np.ptp(x) + ends),
        height_mm=float(np.ptp(y)),
        length_mm=(right - left) * layout.column_mm,
        psa_ng_ml=psa,
    )


def imaged_volume_ml(scan: Scan, mask: Mask) -> float | None:
    """With no objections, for scoring: a prediction too wrong to report must still count."""
    layout = Layout.of(scan)
    return _integral_ml(layout, _row_counts(layout, mask)[0]) if layout else None


def _integral_ml(layout: Layout, per_row: np.ndarray) -> float:
    return float((per_row * layout.voxel_mm3()).sum() / 1000)


def _row_counts(layout: Layout, mask: Mask) -> tuple[np.ndarray, int, int]:
    """Gland pixels by (frame, row) of the tissue region, and the columns that they span."""
    inside = mask[(..., *layout.box.slices)]
    counts, left, right = np.zeros(inside.shape[:2], np.int32), inside.shape[2], 0
    for frame, row_counts in zip(inside, counts, strict=True):
        if box := bounding_box(frame):
            sums = cv2.reduce(frame[box.slices], 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
            row_counts[box.top : box.bottom] = sums.ravel()
            left, right = min(left, box.left), max(right, box.right)
    return layout.scan.probe_down(counts[..., None])[..., 0], left, right


def _objection(layout: Layout, areas: np.ndarray, pixels_inside: int, volume_ml: float) -> str | None:
    if not areas.any():
        return "No gland was found."
    if len(layout.planes) < 2:
        return "All frames lie in one plane."
    if volume_ml > _IMPOSSIBLE_ML:
        return f"The mask would measure {volume_ml / 1000:.3g} litres. {_CHECK_UNITS}"
    if (spill := 1 - pixels_inside / areas.sum()) > _LARGEST_SPILL:
        return f"{spill:.0%} of the mask lies outside the imaged region, {layout.box}. Check it, or set tissue_box."
    gap, unit = gaps_across_gland(layout.planes[layout.plane_of], areas).max(), layout.scan.geometry.unit
    if gap > LARGEST_GAP + 1e-6:
        return f"A gap of {gap:.1f}{unit} crosses the gland; at most {LARGEST_GAP:g}{unit} is bridged."
    return None
