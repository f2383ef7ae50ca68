"""Frames and cuts as small pictures. Each is cropped to the tissue, since identifiers get burned in around it."""

import base64
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from microseg_monai.core.scan import Mask, Scan
from microseg_monai.fan.reconstruct import Reconstruction

_OUTLINE_RGB = (255, 210, 60)
_PREVIEW_FRAMES, _PREVIEW_COLUMNS = 6, 3
_DOUBT_BGR, _DOUBT_SIDE = (160, 60, 255), 160


@dataclass(frozen=True)
class View:
    """Grey pixels, and the gland's outlines as (x, y) points in them."""

    grey: np.ndarray
    outlines: list[np.ndarray]

    @classmethod
    def of(cls, grey: np.ndarray, mask: np.ndarray, width: int, row_stretch: float = 1.0) -> "View":
        height = grey.shape[0] * row_stretch * width / grey.shape[1]
        shrink = min(1.5 * width / height, 1)
        size = max(round(width * shrink), 1), max(round(height * shrink), 1)
        method = cv2.INTER_AREA if size[0] < grey.shape[1] else cv2.INTER_LINEAR
        found, _ = cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        scale = np.divide(size, grey.shape[::-1])
        outlines = [(cv2.approxPolyDP(line, 0.5 / scale[0], True)[:, 0] + 0.5) * scale for line in found]
        return cls(cv2.resize(grey, size, interpolation=method), outlines)

    def drawn(self) -> np.ndarray:
        rgb = cv2.cvtColor(self.grey, cv2.COLOR_GRAY2RGB)
        return cv2.polylines(rgb, [line.astype(np.int32) for line in self.outlines], True, _OUTLINE_RGB, 1, cv2.LINE_AA)

    def for_page(self) -> dict[str, str | int]:
        jpeg = cv2.imencode(".jpg", self.grey, (cv2.IMWRITE_JPEG_QUALITY, 70))[1]
        path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line.tolist()) + "Z" for line in self.outlines)
        source = "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
        return {"source": source, "outline": path, "width": self.grey.shape[1], "height": self.grey.shape[0]}


def frame_view(scan: Scan, mask: Mask, index: int, width: int) -> View:
    window = scan.tissue.slices
    stretch = scan.spacing[0] / scan.spacing[1] if scan.spacing else 1.0
    return View.of(scan.frames[index][window], mask[index][window], width, stretch)


def worst_frame(scan: Scan, truth: Mask, predicted: Mask) -> dict[str, Any]:
    """The frame with the most wrong pixels, with both outlines, for a page."""
    index = int(np.argmax([cv2.countNonZero(first ^ second) for first, second in zip(truth, predicted, strict=True)]))
    expert, found = (frame_view(scan, mask, index, 320).for_page() for mask in (truth, predicted))
    return {**found, "truth": expert["outline"], "frame": index}


def doubt_overlay(scan: Scan, doubt: np.ndarray) -> str:
    """A frame's uncertainty map over the tissue, as a small translucent PNG."""
    (rows, columns), box = scan.frames.shape[1:], scan.tissue
    down, across = len(doubt) / rows, doubt.shape[1] / columns
    step_x, step_y = (box.right - box.left) * across / _DOUBT_SIDE, (box.bottom - box.top) * down / _DOUBT_SIDE
    to_map = np.array(
        [[step_x, 0, box.left * across + step_x / 2 - 0.5], [0, step_y, box.top * down + step_y / 2 - 0.5]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    alpha = cv2.warpAffine(np.ascontiguousarray(doubt), to_map, (_DOUBT_SIDE, _DOUBT_SIDE), flags=flags)
    alpha = np.uint8(32) * (np.asarray(alpha, np.uint8) // 32)  # eight levels make a far smaller file
    png = cv2.imencode(".png", np.dstack([*(np.full_like(alpha, level) for level in _DOUBT_BGR), alpha]))[1]
    return "data:image/png;base64," + base64.b64encode(png.tobytes()).decode()


def preview(scan: Scan, mask: Mask, areas: np.ndarray, caption: str = "") -> np.ndarray:
    """A few frames, spread over the gland, as one RGB picture."""
    candidates = np.flatnonzero(areas) if areas.any() else np.arange(len(areas))
    spread = np.unique((np.arange(_PREVIEW_FRAMES) + 0.5) * len(candidates) // _PREVIEW_FRAMES).astype(int)
    tiles = [frame_view(scan, mask, index, 400 if len(spread) > 1 else 640).drawn() for index in candidates[spread]]
    columns = min(len(tiles), _PREVIEW_COLUMNS)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    sheet = np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
    if not caption:
        return sheet
    banner = np.zeros((26, sheet.shape[1], 3), np.uint8)
    return np.vstack([cv2.putText(banner, caption, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _OUTLINE_RGB), sheet])


def cuts(volume: Reconstruction, width: int) -> list[dict[str, object]]:
    """Through the gland's centre, turned as a radiologist expects. `sides` is left, right, top, bottom."""
    z, y, x = (
        round(np.average(np.arange(len(counts)), weights=counts + 1e-9))
        for counts in (np.count_nonzero(volume.mask, axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    )
    patient = volume.in_patient_axes
    xs, ys, zs = (("R", "L"), ("A", "P"), ("S", "I")) if patient else (("+x", "−x"), ("+y", "−y"), ("+z", "−z"))
    planes = [
        ("Axial", lambda voxels: voxels[z, ::-1, ::-1], (*xs, *ys)),
        ("Sagittal", lambda voxels: voxels[::-1, ::-1, x].T, (*zs, *ys)),
        ("Coronal", lambda voxels: voxels[::-1, y, ::-1], (*xs, *zs)),
    ]
    return [
        {"title": title, "sides": sides, **View.of(cut(volume.image), cut(volume.mask), width).for_page()}
        for title, cut, sides in planes
    ]
