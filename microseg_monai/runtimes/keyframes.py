"""Infer some frames of a dense sweep and interpolate the rest, checking the interpolation as it goes."""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

# The first key frames lie this far apart, in degrees or frames. Every interval is then halved at least once.
FIRST_STEP = 10.0
# Frames are inferred until the pixels that interpolation is expected to miss are this share of the gland's.
# Dice 0.99 is a share of 0.02; the rest is a margin for the estimate.
_ALLOWED_ERROR = 0.013
_POOLED_TESTS = 8
# Whatever the total, an interval is halved while interpolation misses this share of a frame's gland,
_LARGEST_MISS = 0.08
# or while its ends differ by this share: the gland then changes too fast to be followed by a line.
_LARGEST_CHANGE = 0.25
_SMALLEST_AREA_SHARE = 0.5  # of the largest: errors in the gland's small end frames matter less


class _Interval(NamedTuple):
    """Between two inferred frames. `miss` is the pixels that interpolation got wrong in the one inferred last."""

    start: int
    end: int
    miss: float

    @property
    def inner_frames(self) -> int:
        return self.end - self.start - 1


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
        self._areas: dict[int, int] = {}
        self._misses: dict[int, int] = {}  # of each frame that tested the interpolation where there was no jump
        marks = np.linspace(positions[0], positions[-1], int(np.ceil(np.ptp(positions) / FIRST_STEP)) + 1)
        first = sorted({0, len(positions) - 1, *np.abs(positions - marks[:, None]).argmin(axis=1).tolist()})
        self._add(first)
        self._refine([_Interval(start, end, math.inf) for start, end in pairwise(first)])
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
        for index, logits in zip(indices, self.infer(indices), strict=True):
            self.logits[index], self._areas[index] = logits, int(np.count_nonzero(logits > 0))

    def _refine(self, intervals: list[_Interval]) -> None:
        while worst := self._worst(intervals := [each for each in intervals if each.inner_frames]):
            # Cores take a frame each, so an odd one out would leave a core idle.
            if len(worst) % 2 and (others := sorted(set(intervals) - set(worst))):
                worst.append(max(others, key=self._expected_miss))
            middles = [self._middle(start, end) for start, end, _ in worst]
            self._add(middles)
            intervals = sorted(set(intervals) - set(worst))
            for (start, end, _), middle in zip(worst, middles, strict=True):
                wrong = (self._between(start, middle, end) > 0) != (self.logits[middle] > 0)
                miss = int(np.count_nonzero(wrong))
                if not self._ends_disagree(start, end):
                    self._misses[middle] = miss
                intervals += [_Interval(start, middle, miss), _Interval(middle, end, miss)]

    def _worst(self, intervals: list[_Interval]) -> list[_Interval]:
        """Those that cannot be interpolated at all or, failing them, the ones that are expected to miss the most."""
        if unfit := list(filter(self._is_unfit, intervals)):
            return unfit
        keys, areas = zip(*sorted(self._areas.items()), strict=True)
        allowed = _ALLOWED_ERROR * np.interp(range(len(self.positions)), keys, areas).sum()
        misses = np.array([self._expected_miss(each) for each in intervals])
        order = np.argsort(-misses, kind="stable")
        errors = (misses * [each.inner_frames for each in intervals])[order]
        error_from_here_on = errors[::-1].cumsum()[::-1]
        return [intervals[index] for index in order[error_from_here_on > allowed]]

    def _expected_miss(self, interval: _Interval) -> float:
        """The intervals that are left are those whose own test went well, partly by luck. So others nearby count."""
        start, end, miss = interval
        if not (self._areas[start] and self._misses):
            return miss
        nearby = heapq.nsmallest(_POOLED_TESTS, self._misses, key=lambda index: abs(start + end - 2 * index))
        return max(miss, fmean(self._misses[index] for index in nearby))

    def _is_unfit(self, interval: _Interval) -> bool:
        start, end, miss = interval
        return miss > _LARGEST_MISS * self._size(start, end) or self._ends_disagree(start, end)

    def _ends_disagree(self, start: int, end: int) -> bool:
        areas = self._areas[start], self._areas[end]
        change = int(np.count_nonzero((self.logits[start] > 0) != (self.logits[end] > 0)))
        # Where the gland begins or ends there is no outline to interpolate towards.
        return any(areas) != all(areas) or change > _LARGEST_CHANGE * self._size(start, end)

    def _size(self, start: int, end: int) -> float:
        return max(self._areas[start], self._areas[end], _SMALLEST_AREA_SHARE * max(self._areas.values()))

    def _middle(self, start: int, end: int) -> int:
        centre = (self.positions[start] + self.positions[end]) / 2
        nearest = start + int(np.abs(self.positions[start:end] - centre).argmin())
        return nearest if start < nearest < end else (start + end) // 2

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
