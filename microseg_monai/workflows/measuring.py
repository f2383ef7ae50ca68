"""Measuring a mask that was made or corrected elsewhere."""

from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.fan.measure import measure
from microseg_monai.io.mask_origin import scan_of_mask
from microseg_monai.io.masks import read_mask
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.psa import PsaOption


def measure_mask(
    scan: PathLike,
    mask: PathLike,
    psa: float | PathLike | None = None,
    label: int | str | None = None,
    **geometry: Any,
) -> dict[str, Any]:
    """What `microseg measure` prints. Geometry that `segment` was given is found in the mask's sidecar."""
    psa_option = PsaOption(psa)
    source, sweep = scan_of_mask(scan, Path(mask), GeometryOptions(**geometry))
    if (value := psa_option.of(source)) is None and psa_option.table:
        raise InputError(f"{psa}: has no row for {source} under {psa_option.table.searched}")
    measured = measure(sweep, read_mask(Path(mask), sweep, label), value)
    return measured.summary() | sweep.summary()
