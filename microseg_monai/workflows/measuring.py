"""Measuring a mask that was made or corrected elsewhere."""

from pathlib import Path
from typing import Any

from microseg_monai.core.files import PathLike
from microseg_monai.fan.measure import measure
from microseg_monai.io.masks import read_mask, settings_beside
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.psa import PsaOption
from microseg_monai.io.scans import load_scan, only_scan


def measure_mask(
    scan: PathLike,
    mask: PathLike,
    psa: float | PathLike | None = None,
    label: int | str | None = None,
    **geometry: Any,
) -> dict[str, Any]:
    """What `microseg measure` prints. Geometry that `segment` was given is found in the mask's sidecar."""
    of_mask, psa_option = settings_beside(Path(mask)), PsaOption(psa)
    source = only_scan(scan, instance_uids=of_mask.source_uids if of_mask else None)
    sweep = load_scan(source, GeometryOptions(**geometry), of_mask)
    measured = measure(sweep, read_mask(Path(mask), sweep, label), psa_option.of(source))
    return measured.summary() | sweep.summary()
