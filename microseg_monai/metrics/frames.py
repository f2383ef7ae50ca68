"""Overlap and boundary distances of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from microseg_monai.core.geometry import Spacing
from microseg_monai.core.tissue import bounding_box

SURFACE_TOLERANCE_MM = 1.0
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class FrameComparison:
    """Distances are None unless both masks have a boundary, and millimetres also need a spacing."""

    truth_pixels: int = 0
    predicted_pixels: int = 0
    shared_pixels: int = 0
    hd95_px: float | None = None
    hd95_mm: float | None = None
    surface_dice: float | None = None
    hard_pixels: int = 0
    hard_pixels_wrong: int = 0

    @property
    def status(self) -> str:
        if self.truth_pixels:
            return "found" if self.predicted_pixels else "missed"
        return "spurious" if self.predicted_pixels else "empty"

    @property
    def dice(self) -> float | None:
        total = self.truth_pixels + self.predicted_pixels
        return 2 * self.shared_pixels / total if total else None


def compare_frame(
    truth: np.ndarray, prediction: np.ndarray, spacing: Spacing | None, other_readers: Sequence[np.ndarray] = ()
) -> FrameComparison:
    """A pixel is hard where any other reader disagrees with the truth."""
    hard_pixels = hard_wrong = 0
    if len(other_readers):
        hard = np.bitwise_or.reduce([reader ^ truth for reader in other_readers])
        hard_pixels, hard_wrong = cv2.countNonZero(hard), cv2.countNonZero(hard & (truth ^ prediction))
    boxes = [box for box in (bounding_box(truth), bounding_box(prediction)) if box]
    if not boxes:
        return FrameComparison(hard_pixels=hard_pixels)
    window = boxes[0].union(boxes[-1]).slices
    truth, prediction = truth[window], prediction[window]
    counts = cv2.countNonZero(truth), cv2.countNonZero(prediction), cv2.countNonZero(truth & prediction)
    hd95_px = hd95_mm = surface_dice = None
    if len(boxes) == 2:
        ours, theirs = _boundary(truth), _boundary(prediction)
        pixels = _pooled_distances(ours, theirs)
        hd95_px = float(np.percentile(pixels, 95))
        if spacing:
            square = spacing[0] == spacing[1]
            mm = pixels * spacing[0] if square else _pooled_distances(ours * spacing, theirs * spacing)
            hd95_mm, surface_dice = float(np.percentile(mm, 95)), float(np.mean(mm <= SURFACE_TOLERANCE_MM))
    return FrameComparison(*counts, hd95_px, hd95_mm, surface_dice, hard_pixels, hard_wrong)


def _boundary(mask: np.ndarray) -> np.ndarray:
    """(row, column) of the mask minus its 4-connected erosion, the outside being background, as in MedPy."""
    inside = cv2.erode(mask, _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return cv2.findNonZero(mask - inside).reshape(-1, 2)[:, ::-1].astype(float)


def _pooled_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # A few thousand boundary points, against a million pixels for a distance transform.
    return np.concatenate(
        [
            KDTree(targets, leafsize=32, balanced_tree=False).query(points)[0]
            for points, targets in ((first, second), (second, first))
        ]
    )
