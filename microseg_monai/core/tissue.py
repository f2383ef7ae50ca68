"""Find the imaged region among black margins and burned-in text."""

import cv2
import numpy as np

from microseg_monai.core.geometry import Box

_BLACK = 2  # mean grey level that compression may leave in a margin
_SAMPLED_FRAMES = 24


def bounding_box(mask: np.ndarray) -> Box | None:
    """Of one uint8 frame's non-zero pixels."""
    left, top, width, height = cv2.boundingRect(mask)
    return Box(top, top + height, left, left + width) if width else None


def find_tissue(frames: np.ndarray, probe_side: str) -> Box:
    """The box around the largest solid area that is not black over the whole sweep."""
    rows, columns = frames.shape[1:]
    sample = frames[:: max(len(frames) // _SAMPLED_FRAMES, 1)]
    lit = (sample.sum(axis=0, dtype=np.uint16) > _BLACK * len(sample)).view(np.uint8)
    stroke = max(rows // 100, 3) | 1  # wider than any letter's or ruler's line
    solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((stroke, stroke), np.uint8))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(solid)
    if count < 2:
        return Box(0, rows, 0, columns)
    largest = 1 + int(statistics[1:, cv2.CC_STAT_AREA].argmax())
    left, top, width, height = map(int, statistics[largest, :4])
    # The probe spans the image, so a logo that touches that edge does not move it.
    widths = (labels == largest).sum(axis=1)
    wide_rows = np.flatnonzero(widths > widths.max() / 4)
    if probe_side == "top":
        return Box(int(wide_rows[0]), top + height, left, left + width)
    return Box(top, int(wide_rows[-1]) + 1, left, left + width)
