"""What segmenting one scan gives."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from microseg_monai.cleanup import Cleanup
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.core.version import __version__
from microseg_monai.fan.flags import Flag
from microseg_monai.fan.measure import Measurements, measure
from microseg_monai.fan.reconstruct import Reconstruction, reconstruct
from microseg_monai.uncertainty import Uncertainty

FORMAT_VERSION = 1
_LARGE_CLEANUP = 0.02  # of the mask


@dataclass(frozen=True, eq=False)
class Result:
    """`mask` is like `scan.frames`, and `logits` are those frames at the network's resolution, before clean-up.

    The properties are computed on first use.
    """

    scan: Scan
    mask: Mask = field(repr=False)
    logits: np.ndarray = field(repr=False)
    model: dict[str, Any]
    settings: dict[str, Any]
    cleanup: Cleanup | None = None
    psa: float | None = None

    @cached_property
    def measurements(self) -> Measurements:
        measured = measure(self.scan, self.mask, self.psa)
        if cleanup := self.cleanup:
            share = cleanup.pixels_removed / max(measured.areas_px.sum(), 1)
            if share > _LARGE_CLEANUP:
                measured.flags.append(
                    Flag("large_cleanup", f"Islands of {share:.0%} of the gland's size were removed.")
                )
            if cleanup.separate_bodies > 1:
                message = f"The mask has {cleanup.separate_bodies} separate bodies, each too large to be a stray."
                measured.flags.append(Flag("separate_bodies", message))
        return measured

    @property
    def volume_ml(self) -> float | None:
        return self.measurements.volume_ml

    @cached_property
    def reconstruction(self) -> Reconstruction | None:
        """None wherever there is no volume."""
        return reconstruct(self.scan, self.mask) if self.volume_ml else None

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty.of(self.logits)

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            **self.scan.summary(),
            **self.measurements.summary(),
            "uncertainty": self.uncertainty.score,
            "cleanup": asdict(self.cleanup) if self.cleanup else None,
            "model": self.model,
            **self.settings,
        }
