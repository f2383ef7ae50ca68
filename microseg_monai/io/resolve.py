"""Decide a scan's geometry from what the user stated and what its header holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.geometry import DEFAULT, Box, Geometry
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.stored import Evidence

OPTION, SPACING_TABLE, PROFILE = "option", "spacing table", "site profile"
SIDECAR, MASK_SIDECAR = "sidecar", "mask's sidecar"
TAG_PREFIX = "DICOM "
_TAGS_AGREE_DEG = 0.05


class _Resolver:
    def __init__(self, stated: Mapping[str, GeometrySettings], evidence: Evidence, scan: object) -> None:
        self.stated, self.evidence, self.scan = stated, evidence, scan
        self.sources: dict[str, str] = {}
        self.notes = list(evidence.notes)

    def pick(self, name: str, in_file: Any = None, file_source: str = "", named_by: str | None = None) -> Any:
        """The header beats a site profile, because a profile cannot know one scan's depth setting.

        Args:
            named_by: the source that asked for the header's value, which then ranks right after it.
        """
        candidates = [(source, getattr(settings, name)) for source, settings in self.stated.items()]
        above = [source for source in self.stated if source != PROFILE]
        candidates.insert(above.index(named_by) + 1 if named_by in above else len(above), (file_source, in_file))
        for source, value in candidates:
            if value is not None:
                if source == SIDECAR and dict(candidates).get(MASK_SIDECAR) not in (None, value):
                    raise InputError(f"{self.scan}: its sidecar and the mask's disagree on {name}; correct one")
                self.sources["geometry" if name == "kind" else name] = source
                return value
        return None

    def tagged_angles(self) -> tuple[np.ndarray | None, str]:
        tags = self.evidence.angle_tags
        if chosen := self.pick("angle_tag"):
            tags = {name: values for name, values in tags.items() if name == chosen}
        if not tags:
            return None, ""
        name, values = next(iter(tags.items()))
        if not all(np.allclose(values, other, rtol=0, atol=_TAGS_AGREE_DEG) for other in tags.values()):
            self.notes.append(
                "SliceLocation and ImagePositionPatient both vary and disagree. "
                "If one of them holds the angle, name it with --angle-tag."
            )
        elif np.abs(values).max() > 180:
            self.notes.append(f"{name} goes beyond ±180, so it is not an angle.")
        else:
            return values, TAG_PREFIX + name
        return None, ""

    def stack_positions(self, count: int) -> Any:
        step = self.pick("slice_spacing_mm")
        positions = self.pick("slice_positions_mm", self.evidence.stack_positions, self.evidence.stack_source)
        if step and (positions is None or self.sources["slice_spacing_mm"] != PROFILE):
            self.sources["slice_positions_mm"] = self.sources["slice_spacing_mm"]
            positions = step * np.arange(count)
        self.sources.pop("slice_spacing_mm", None)
        return positions

    def kind_and_positions(self, count: int) -> tuple[Any, Any]:
        evidence, kind = self.evidence, self.pick("kind")
        if kind == "stack":
            return kind, self.stack_positions(count)
        angles, angle_source = self.tagged_angles()
        if kind is None and evidence.micro_ultrasound and angles is not None:
            kind, self.sources["geometry"] = "fan", "a micro-ultrasound series with a varying angle tag"
        if not kind:
            return "unknown", None
        angles = self.pick("angles_deg", angles, angle_source, self.sources.get("angle_tag"))
        if self.sources.get("angles_deg") != angle_source:
            self.sources.pop("angle_tag", None)
        return kind, angles


def resolve_geometry(
    stated: Mapping[str, GeometrySettings], evidence: Evidence, shape: tuple[int, ...], scan: object
) -> tuple[Geometry, np.ndarray | None]:
    """Also returns the stored index of each frame in ascending position, or None if that is their order.

    `stated` is ordered by precedence, and keyed by where the settings came from.
    """
    resolver = _Resolver(stated, evidence, scan)
    sources, order = resolver.sources, None
    kind, positions = resolver.kind_and_positions(shape[0])
    if positions is not None:
        if len(positions) != shape[0]:
            source = sources.get("angles_deg", SIDECAR)
            raise InputError(f"{scan}: has {shape[0]} frames, but the {source} gives {len(positions)} angles")
        positions = np.asarray(positions, float)
        if np.any(np.diff(positions) < 0):
            order = positions.argsort(kind="stable")
            positions = positions[order]
    box = resolver.pick("tissue_box", evidence.tissue_box, "DICOM SequenceOfUltrasoundRegions")
    if box and not (box[0] < box[1] <= shape[1] and box[2] < box[3] <= shape[2]):
        raise InputError(f"{scan}: tissue_box {box} does not fit {shape[1]} rows and {shape[2]} columns")
    spacing = resolver.pick("spacing_mm", evidence.spacing, evidence.spacing_source)
    names = ("probe_radius_mm", "probe_side", "positive_angles_towards", "columns_towards")
    given = {name: value for name in names if (value := resolver.pick(name)) is not None}
    for name in ("probe_radius_mm", "probe_side") if kind == "fan" else ("probe_side",):
        sources.setdefault(name, DEFAULT)
    box, notes = Box(*box) if box else None, tuple(resolver.notes)
    return Geometry(kind, spacing, positions, tissue_box=box, sources=sources, notes=notes, **given), order
