"""Infer some frames of a dense sweep and interpolate the rest, checking the interpolation as it goes."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import cv2
import numpy as np

# The first key frames lie this far apart, in degrees or frames. Every interval is then halved at least once.
FIRST_STEP = 10.0
# An interval is halved again while its middle differs from the interpolation by this share of its area.
TOLERANCE = 0.02
# It is also halved while its ends differ by this share: the gland then changes too fast to be followed by a line.
_LARGEST_CHANGE = 0.25
_SMALLEST_AREA_SHARE = 0.5  # of the largest: errors in the gland's small end frames matter less


class Keyframes:
    """Logits, or an interpolated stand-in with the same zero crossing, for any frame.

    Args:
        infer: from frame indices to their logits, (N, side, side).
        positions: each frame's angle, ascending.
    """

    def __init__(self, infer: Callable[[Sequence[int]], np.ndarray], positions: np.ndarray) -> None:
        self.infer, self.positions = infer, positions
        self.logits: dict[int, np.ndarray] = {}
        self._distances: dict[int, np.ndarray] = {}
        marks = np.linspace(positions[0], positions[-1], int(np.ceil(np.ptp(positions) / FIRST_STEP)) + 1)
        first = sorted({0, len(positions) - 1, *np.abs(positions - marks[:, None]).argmin(axis=1).tolist()})
        self._add(first)
        self._refine(list(pairwise(first)))
        self.keys = np.array(sorted(self.logits))

    def __getitem__(self, index: int) -> np.ndarray:
        if index in self.logits:
            return self.logits[index]
        after = int(self.keys.searchsorted(index))
        return self._between(int(self.keys[after - 1]), index, int(self.keys[after]))

    def nearest_keys(self) -> list[int]:
        """For each frame, the inferred one that is closest in angle."""
        return self.keys[np.abs(self.positions[:, None] - self.positions[self.keys]).argmin(axis=1)].tolist()

    def _add(self, indices: Sequence[int]) -> None:
        self.logits.update(zip(indices, self.infer(indices), strict=True))

    def _refine(self, intervals: list[tuple[int, int]]) -> None:
        while triples := [(start, self._middle(start, end), end) for start, end in intervals if end - start > 1]:
            self._add([middle for _, middle, _ in triples])
            floor = _SMALLEST_AREA_SHARE * max(map(self._area, self.logits))
            intervals = []
            for start, middle, end in triples:
                wrong = np.count_nonzero((self._between(start, middle, end) > 0) != (self.logits[middle] > 0))
                unsure = wrong > TOLERANCE * max(self._area(middle), floor)
                halves = (start, middle), (middle, end)
                intervals += [half for half in halves if unsure or self._ends_disagree(*half, floor)]

    def _ends_disagree(self, start: int, end: int, floor: float) -> bool:
        areas = self._area(start), self._area(end)
        change = np.count_nonzero((self.logits[start] > 0) != (self.logits[end] > 0))
        # Where the gland begins or ends there is no outline to interpolate towards.
        return any(areas) != all(areas) or bool(change > _LARGEST_CHANGE * max(*areas, floor))

    def _middle(self, start: int, end: int) -> int:
        centre = (self.positions[start] + self.positions[end]) / 2
        nearest = start + int(np.abs(self.positions[start:end] - centre).argmin())
        return nearest if start < nearest < end else (start + end) // 2

    def _area(self, index: int) -> int:
        return int(np.count_nonzero(self.logits[index] > 0))

    def _between(self, start: int, index: int, end: int) -> np.ndarray:
        span = self.positions[end] - self.positions[start]
        weight = float((self.positions[index] - self.positions[start]) / span) if span else 0.5
        return (1 - weight) * self._distance(start) + weight * self._distance(end)

    def _distance(self, index: int) -> np.ndarray:
        if index not in self._distances:
            self._distances[index] = _signed_distance(self.logits[index])
        return self._distances[index]


def _signed_distance(logits: np.ndarray) -> np.ndarray:
    """Positive inside. Blending these moves an outline, whereas blending saturated logits fades it."""
    inside = (logits > 0).view(np.uint8)
    inner, outer = (cv2.distanceTransform(side, cv2.DIST_L2, 5).clip(max=len(logits)) for side in (inside, 1 - inside))
    distance = np.where(inside, inner - 0.5, 0.5 - outer)
    # Next to the outline, the logits place it to a fraction of a pixel.
    fine = (logits / np.hypot(*np.gradient(logits)).clip(1e-6)).clip(-1, 1)
    return np.where(np.abs(distance) <= 0.5, fine, distance).astype(np.float32)
