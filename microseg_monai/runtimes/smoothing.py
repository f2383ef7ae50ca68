"""Let each frame of a sweep borrow from its neighbours."""

import numpy as np

_REACH = 3  # standard deviations
_SURE = 6.0  # a logit; beyond it, one confident neighbour would outvote all the others


def across_angles(logits: np.ndarray, angles: np.ndarray, sigma_deg: float) -> np.ndarray:
    """A Gaussian average of (frames, side, side) over ascending `angles`. A frame with no near neighbour stays."""
    logits, smoothed = logits.clip(-_SURE, _SURE), np.empty_like(logits)
    starts = angles.searchsorted(angles - _REACH * sigma_deg)
    ends = angles.searchsorted(angles + _REACH * sigma_deg, "right")
    for index, near in enumerate(map(slice, starts, ends)):
        weights = np.exp(-0.5 * ((angles[near] - angles[index]) / sigma_deg) ** 2).astype(np.float32)
        smoothed[index] = np.einsum("f,fij->ij", weights / weights.sum(), logits[near])
    return smoothed
