"""Fill holes in each frame, and remove islands judged across the whole sweep."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from microseg_monai.core.geometry import Box
from microseg_monai.core.scan import Mask
from microseg_monai.core.tissue import bounding_box

# A body this large against the largest is no stray: removing it could take half of a gland.
KEEP_SHARE = 0.2
# One or two missed frames must not cut off the gland's end, so like pieces are joined across them.
_BRIDGED_FRAMES = 2
_BRIDGE_IOU = 0.3


@dataclass(frozen=True)
class Cleanup:
    islands_removed: int = 0
    pixels_removed: int = 0
    pixels_filled: int = 0
    separate_bodies: int = 0


@dataclass(frozen=True)
class _Pieces:
    """One frame's connected pieces, numbered from 1 within `box`."""

    frame: int
    box: Box
    labels: np.ndarray
    areas: np.ndarray


def clean_mask(mask: Mask) -> Cleanup:
    """Changes `mask` in place. A frame without gland stays empty."""
    bodies, areas, filled = DisjointSet(), {}, 0
    recent: list[_Pieces] = []
    for index, frame in enumerate(mask):
        if not (box := bounding_box(frame)):
            continue
        count, added = _fill_holes(frame[box.slices])
        filled += added
        pieces = _pieces(index, frame, box, single=count == 1)
        for label, area in enumerate(pieces.areas[1:], start=1):
            bodies.add((index, label))
            areas[index, label] = int(area)
        recent = [earlier for earlier in recent if index - earlier.frame <= 1 + _BRIDGED_FRAMES]
        for earlier in reversed(recent):
            _join(bodies, earlier, pieces)
        recent.append(pieces)

    sized = [(sum(areas[piece] for piece in body), body) for body in bodies.subsets()]
    least = KEEP_SHARE * max((size for size, _ in sized), default=0)
    strays = [(size, body) for size, body in sized if size < least]
    _erase(mask, [piece for _, body in strays for piece in body])
    return Cleanup(len(strays), sum(size for size, _ in strays), filled, len(sized) - len(strays))


def _fill_holes(crop: np.ndarray) -> tuple[int, int]:
    """Returns the number of pieces, and of pixels added."""
    outlines, _ = cv2.findContours(crop, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if len(outlines) == 1:
        return 1, 0
    outer, _ = cv2.findContours(crop, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    before = cv2.countNonZero(crop)
    if len(outer) < len(outlines):
        cv2.drawContours(crop, outer, -1, (1,), cv2.FILLED)
    return len(outer), cv2.countNonZero(crop) - before


def _pieces(index: int, frame: np.ndarray, box: Box, single: bool = False) -> _Pieces:
    crop = frame[box.slices]
    if single:  # nearly every frame, and labelling would cost more than all the rest
        return _Pieces(index, box, crop, np.array([0, cv2.countNonZero(crop)]))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(crop)
    return _Pieces(index, box, labels, statistics[:, cv2.CC_STAT_AREA])


def _join(bodies: DisjointSet, earlier: _Pieces, later: _Pieces) -> None:
    both_single = len(earlier.areas) == len(later.areas) == 2
    if both_single and bodies.connected((earlier.frame, 1), (later.frame, 1)):
        return
    top, left = max(earlier.box.top, later.box.top), max(earlier.box.left, later.box.left)
    bottom, right = min(earlier.box.bottom, later.box.bottom), min(earlier.box.right, later.box.right)
    if top >= bottom or left >= right:
        return
    first, second = (
        part.labels[top - part.box.top : bottom - part.box.top, left - part.box.left : right - part.box.left]
        for part in (earlier, later)
    )
    if both_single:
        overlaps = [(1, 1, np.count_nonzero(first & second))]
    else:
        shared = (first > 0) & (second > 0)
        counts = np.bincount(first[shared].astype(np.int64) * len(later.areas) + second[shared])
        overlaps = [(*divmod(int(code), len(later.areas)), counts[code]) for code in np.flatnonzero(counts)]
    least_iou = 0 if later.frame - earlier.frame == 1 else _BRIDGE_IOU
    for one, other, overlap in overlaps:
        if overlap > least_iou * (earlier.areas[one] + later.areas[other] - overlap):
            bodies.merge((earlier.frame, one), (later.frame, other))


def _erase(mask: Mask, pieces: list[tuple[int, int]]) -> None:
    by_frame: dict[int, list[int]] = {}
    for index, label in pieces:
        by_frame.setdefault(index, []).append(label)
    for index, labels in by_frame.items():
        if box := bounding_box(mask[index]):
            mask[index][box.slices][np.isin(_pieces(index, mask[index], box).labels, labels)] = 0
