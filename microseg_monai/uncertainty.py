"""How unsure a network is, from its logits. It ranks pixels and cases, and is not calibrated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# Doubt for each of float16's values: a look-up is ten times as fast as the arithmetic.
with np.errstate(invalid="ignore"):
    _EVERY_LOGIT = np.nan_to_num(np.arange(2**16, dtype=np.uint16).view(np.float16).astype(float))
_DOUBT = np.rint(510 * expit(-np.abs(_EVERY_LOGIT))).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Of one scan.

    Attributes:
        maps: uint8 (frames, side, side), each over a whole frame. 255 is even odds.
        score: the pixels that the network expects to have wrong, as a share of the gland. It is at most 1.
    """

    maps: np.ndarray
    score: float

    @classmethod
    def of(cls, logits: np.ndarray) -> "Uncertainty":
        logits = logits.astype(np.float16, copy=False)
        maps = _DOUBT[logits.view(np.uint16)]
        wrong, gland = maps.sum(dtype=np.int64) / 510, np.count_nonzero(logits.view(np.int16) > 0)
        return cls(maps, min(float(wrong / gland), 1.0) if gland else 1.0)
