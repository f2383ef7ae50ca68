"""The frames on which int8 is calibrated."""

from collections.abc import Mapping
from itertools import cycle, product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.scans import find_all, load_scan
from microseg_monai.resizing import Sampling

_FRAMES = 32


def _spread(count: int, wanted: int) -> list[int]:
    return np.unique((np.arange(wanted) + 0.5) * count // wanted).astype(int).tolist()


class Calibration:
    """Without `scans`, the first scan that a model segments in int8 serves for all later runs."""

    def __init__(self, scans: PathLike | None, sampling: Sampling, geometry: Mapping[str, Any] | None = None) -> None:
        # Angles and spacing are those of the scans to segment. Only the probe's side changes what a network sees.
        self.options = GeometryOptions(**{key: (geometry or {}).get(key) for key in ("probe_side", "profile")})
        found = find_all([scans]).scans if scans else []
        self.sources, self.sampling = [found[index] for index in _spread(len(found), _FRAMES) if found], sampling
        states = [(source.identity, source.path.stat().st_mtime_ns) for source in self.sources]
        self.identity = short_hash(repr((states, sampling, self.sources and self.options.identity)))

    def frames(self, first_scan: Tensor) -> Tensor:
        scans = (load_scan(source, self.options) for source in self.sources)
        sweeps = (torch.from_numpy(scan.probe_down(scan.frames).copy()) for scan in scans)
        each, window = _FRAMES // max(len(self.sources), 1), self.sampling.window
        chosen = [sweep[_spread(len(sweep), each)].cpu() for sweep in (sweeps if self.sources else [first_scan])]
        resized = torch.cat([self.sampling.frames(frames[:, None]) for frames in chosen])
        # Above the network's size, each frame gives another of the windows that will slide over it.
        starts = cycle(product(np.linspace(0, self.sampling.size - window, 3, dtype=int), repeat=2))
        return torch.stack(
            [frame[:, y : y + window, x : x + window] for frame, (y, x) in zip(resized, starts, strict=False)]
        )
