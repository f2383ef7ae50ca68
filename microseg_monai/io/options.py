"""The geometry options of one command, which may differ from case to case."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.core.geometry import Spacing
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.case_tables import read_angles, read_spacing_table
from microseg_monai.io.sidecars import read_settings
from microseg_monai.io.source import ScanSource

logger = logging.getLogger(__name__)


class GeometryOptions:
    """Checks everything once, before any scan is read.

    Args:
        spacing: millimetres per pixel, as one number, as (row, column) or `"ROWxCOLUMN"`, or a CSV per case.
        angles: degrees per frame in stored order, or a CSV of them.
        profile: a site profile's path. By default it is `MICROSEG_PROFILE`, and False is none.
        settings: any other field of `GeometrySettings`.
    """

    def __init__(
        self,
        spacing: float | Sequence[float] | PathLike | None = None,
        angles: Iterable[float] | PathLike | None = None,
        profile: PathLike | Literal[False] | None = None,
        **settings: Any,
    ) -> None:
        profile = os.environ.get("MICROSEG_PROFILE") if profile is None else profile
        self.profile = read_settings(Path(profile)) if profile else None
        self.spacing_table = None
        if isinstance(spacing, str | Path) and Path(spacing).is_file():
            self.spacing_table = read_spacing_table(Path(spacing))
        elif spacing is not None:
            settings["spacing_mm"] = parse_spacing(spacing)
        if angles is not None:
            settings["angles_deg"] = read_angles(Path(angles)) if isinstance(angles, str | Path) else angles
        self.settings = GeometrySettings.parse(settings, "options")

    @property
    def identity(self) -> str:
        """Changes with any value, those in the files that the options name included."""
        return short_hash(repr((self.settings, self.profile, self.spacing_table and self.spacing_table.entries)))

    def refuse_shared_rows(self, sources: Iterable[ScanSource], only: ScanSource | None = None) -> None:
        if self.spacing_table:
            self.spacing_table.refuse_shared_rows(sources, only)

    def from_table(self, source: ScanSource) -> GeometrySettings | None:
        if self.spacing_table is None:
            return None
        if not (spacing := self.spacing_table.of(source)):
            logger.warning("%s: is not under %s in the spacing table", source.name, self.spacing_table.searched)
        return GeometrySettings(spacing_mm=spacing)


def parse_spacing(spacing: Any) -> Spacing | None:
    """From one number, (row, column), or text such as `0,04x0,05`."""
    if isinstance(spacing, str | Path):
        try:
            steps = [float(part.replace(",", ".")) for part in str(spacing).lower().split("x")]
        except ValueError:
            raise InputError(f"--spacing {spacing}: is not a number, ROWxCOLUMN or an existing CSV file") from None
        spacing = steps[0] if len(steps) == 1 else steps
    return GeometrySettings.parse({"spacing_mm": spacing}, "options").spacing_mm
