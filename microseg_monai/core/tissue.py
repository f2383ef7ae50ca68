"""Find the imaged region among black margins and burned-in text."""

import cv2
import numpy as np

from microseg_monai.core.geometry import Box

_BLACK = 2  # mean grey level that compression may leave in a margin
_VIDEO_BLACK = 20
_SMALLEST_SHARE = 0.001  # of the frame
_RECTANGULAR = 0.85  # of its bounding box
_SAMPLED_FRAMES = 24
_BLANK_SHARE = 0.97


def bounding_box(mask: np.ndarray) -> Box | None:
    """Of one uint8 frame's non-zero pixels."""
    left, top, width, height = cv2.boundingRect(mask)
    return Box(top, top + height, left, left + width) if width else None


def is_blank(frame: np.ndarray) -> bool:
    """One grey level, but for as much as text and a scale would cover."""
    counts = np.bincount(frame[::3, ::3].ravel(), minlength=256)
    level = int(counts.argmax())
    return counts[max(level - 1, 0) : level + 2].sum() > _BLANK_SHARE * counts.sum()


def find_tissue(frames: np.ndarray, probe_side: str) -> Box | None:
    """The box around the solid areas that are not black over the sweep, less banners and logos."""
    sample = frames[:: max(len(frames) // _SAMPLED_FRAMES, 1)]
    mean = sample.sum(axis=0, dtype=np.uint16) // len(sample)
    solid = _solid_areas(mean, black=0)
    # Video levels leave a margin dark grey. It counts as one only if a rectangle remains, as a strip of tissue is.
    edge = mean[0 if probe_side == "top" else -1]
    if _BLACK < (grey := int(np.median(edge))) <= _VIDEO_BLACK and np.mean(edge == grey) > 0.5:
        inner = _solid_areas(mean, black=grey)
        if (box := bounding_box(inner)) and inner[box.slices].mean() > _RECTANGULAR:
            solid = inner
    if not (box := bounding_box(solid)):
        return None
    # The probe spans the image, so a logo that touches that edge does not move it.
    widths = solid.sum(axis=1)
    wide_rows = np.flatnonzero(widths > widths.max() / 4)
    return box._replace(top=int(wide_rows[0])) if probe_side == "top" else box._replace(bottom=int(wide_rows[-1]) + 1)


def _solid_areas(mean: np.ndarray, black: int) -> np.ndarray:
    stroke = max(len(mean) // 100, 3) | 1  # wider than any letter's or ruler's line
    lit = cv2.morphologyEx((mean > black + _BLACK).view(np.uint8), cv2.MORPH_OPEN, np.ones((stroke, stroke), np.uint8))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(lit)
    kept = np.zeros(count, np.uint8)
    for label in 1 + statistics[1:, cv2.CC_STAT_AREA].argsort()[::-1]:
        _, _, width, height, area = statistics[label]
        if area < _SMALLEST_SHARE * mean.size:
            break
        if height >= len(mean) / 5 and area > _RECTANGULAR * width * height and area > mean.size / 10:
            return (labels == label).view(np.uint8)  # a side-fire strip; a dark sector comes in pieces instead
        is_banner = height < len(mean) / 5 and np.bincount(mean[labels == label]).max() > area / 2
        kept[label] = not is_banner
    return kept[np.asarray(labels, np.int32)]
