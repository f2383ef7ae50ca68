"""What a reader should check before trusting a mask."""

from dataclasses import dataclass, field

import numpy as np

from microseg_monai.core.scan import Mask, Scan

CUT_OFF = ("cut_off_by_sweep", "cut_off_by_frame")
GAP_TO_FLAG = 5.0  # degrees or millimetres; real sweeps step by up to 4.4°
_EDGE_SHARE = 0.005  # of the region: a smooth outline stops a little short of the edge that cuts it
_OUTLIER_SHARE = 0.2
_COARSE_ROWS = 128


@dataclass(frozen=True)
class Flag:
    """`frames` counts from 0, in the order of `scan.frames`."""

    code: str
    message: str
    frames: list[int] = field(default_factory=list)


def find_flags(scan: Scan, mask: Mask, areas: np.ndarray) -> list[Flag]:
    """`areas` is the number of gland pixels in each frame."""
    flags = [_upside_down(scan), _wide_margin(scan)]
    if not areas.any():
        flags.append(Flag("no_gland", "No gland was found in any frame."))
    else:
        flags += [_cut_by_sweep(scan, areas), _cut_by_frame(scan, mask), _gaps(scan, areas), _outliers(mask, areas)]
    return [flag for flag in flags if flag]


def gaps_across_gland(positions: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The step after each frame, or 0 where the gland lies wholly to one side of it."""
    present = positions[areas > 0]
    touches = (positions[1:] >= present[0]) & (positions[:-1] <= present[-1])
    return np.where(touches, np.diff(positions), 0)


def _cut_by_sweep(scan: Scan, areas: np.ndarray) -> Flag | None:
    positions = scan.geometry.positions
    if positions is None or len(areas) < 2:
        return None
    frames = np.flatnonzero(np.isin(positions, positions[[0, -1]]) & (areas > 0)).tolist()
    return Flag(CUT_OFF[0], "The sweep ends inside the gland.", frames) if frames else None


def _cut_by_frame(scan: Scan, mask: Mask) -> Flag | None:
    # Not the probe's edge, against which a whole gland may lie.
    inside = scan.probe_down(mask[(..., *scan.tissue.slices)])
    rows, columns = (max(round(_EDGE_SHARE * side), 1) for side in inside.shape[1:])
    strips = inside[:, :rows], inside[..., :columns], inside[..., -columns:]
    frames = np.flatnonzero(sum(strip.any(axis=(1, 2)) for strip in strips)).tolist()
    return Flag(CUT_OFF[1], "The gland reaches the edge of the imaged region.", frames) if frames else None


def _gaps(scan: Scan, areas: np.ndarray) -> Flag | None:
    if scan.geometry.positions is None:
        return None
    gaps = gaps_across_gland(scan.geometry.positions, areas)
    if not (frames := np.flatnonzero(gaps > GAP_TO_FLAG).tolist()):
        return None
    return Flag("gap", f"The sweep skips up to {gaps.max():.1f}{scan.geometry.unit} across the gland.", frames)


def _outliers(mask: Mask, areas: np.ndarray) -> Flag | None:
    """Frames that differ from the majority around them. A gland that grows or shrinks steadily does not."""
    present = np.flatnonzero(areas)
    step = max(mask.shape[1] // _COARSE_ROWS, 1)
    coarse, reach = np.ascontiguousarray(mask[:, ::step, ::step]), 2 if len(present) >= 15 else 1
    limit = _OUTLIER_SHARE * np.median(areas[present]) / step**2
    frames = {index for index in range(present[0], present[-1]) if not areas[index]}
    for index in range(reach, len(mask) - reach):
        majority = coarse[index - reach : index + reach + 1].sum(axis=0, dtype=np.uint8) > reach
        if np.count_nonzero(majority != coarse[index]) > limit:
            frames.add(index)
    return (
        Flag("inconsistent_frames", "Some frames disagree with their neighbours.", sorted(frames)) if frames else None
    )


def _upside_down(scan: Scan) -> Flag | None:
    # The rectal wall, in the first millimetre or two, is brighter than the far field.
    sample = scan.frames[:: max(len(scan.frames) // 16, 1)]
    profile = scan.probe_down(sample[(..., *scan.tissue.slices)])[..., ::4].mean(axis=(0, 2))
    strip = max(len(profile) // 25, 1)
    if profile[:strip].mean() <= 1.15 * profile[-strip:].mean():
        return None
    side, other = ("bottom", "top") if scan.geometry.probe_side == "bottom" else ("top", "bottom")
    return Flag(
        "upside_down",
        f"The probe was taken to be at the {side}, but the {other} is brighter. "
        f"If the probe is there, use --probe-side {other}.",
    )


def _wide_margin(scan: Scan) -> Flag | None:
    rows, box = scan.frames.shape[1], scan.tissue
    margin = box.top if scan.geometry.probe_side == "top" else rows - box.bottom
    if scan.angles is None or scan.geometry.tissue_box or margin <= rows / 5:
        return None
    return Flag(
        "wide_margin",
        f"The probe's surface was found {margin} rows from the frame's edge. The volume depends on it, so check "
        "the probe line, and set tissue_box if it is wrong.",
    )
