"""Where a scan's pixels lie, and how each fact about that is known."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Spacing: TypeAlias = tuple[float, float]  # mm from row to row, mm from column to column
Kind: TypeAlias = Literal["fan", "stack", "unknown"]

PROBE_RADIUS_MM = 12.5
DEFAULT = "micro-ultrasound default"


class Box(NamedTuple):
    """Pixel bounds. As in a slice, `bottom` and `right` are just outside."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def union(self, other: "Box") -> "Box":
        return Box(
            min(self.top, other.top),
            max(self.bottom, other.bottom),
            min(self.left, other.left),
            max(self.right, other.right),
        )


@dataclass(frozen=True, eq=False)
class Geometry:
    """Nothing here is guessed: what is not known is None.

    Attributes:
        positions: one per frame, ascending. Degrees in a fan, millimetres in a stack.
        tissue_box: the imaged region, where a tag or the user gave it.
        sources: where each known value came from, by the name of its setting.
        notes: why evidence in the file was not used.
    """

    kind: Kind = "unknown"
    spacing: Spacing | None = None
    positions: np.ndarray | None = None
    probe_radius_mm: float = PROBE_RADIUS_MM
    probe_side: Literal["bottom", "top"] = "bottom"
    tissue_box: Box | None = None
    positive_angles_towards: Literal["right", "left"] | None = None
    columns_towards: Literal["head", "feet"] | None = None
    sources: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.spacing is not None and not all(0 < step < np.inf for step in self.spacing):
            raise ValueError(f"spacing must be positive, not {self.spacing}")
        if self.positions is not None and not np.all(np.diff(self.positions) >= 0):
            raise ValueError("positions must be ascending, like the frames that they belong to")

    @property
    def angles(self) -> np.ndarray | None:
        return self.positions if self.kind == "fan" else None

    @property
    def unit(self) -> str:
        return "°" if self.kind == "fan" else " mm"

    @property
    def in_patient_axes(self) -> bool:
        return self.kind == "fan" and None not in (self.positive_angles_towards, self.columns_towards)

    @property
    def missing(self) -> list[str]:
        """What a volume still needs, with the option that supplies it."""
        needs = [] if self.spacing else ["the pixel spacing (--spacing MM)"]
        if self.kind == "unknown":
            needs.append(
                "whether the frames form a fan or a stack (--geometry fan|stack, "
                "or --angles CSV for a fan whose file has none)"
            )
        elif self.positions is None:
            fan = self.kind == "fan"
            needs.append("the frames' angles (--angles CSV)" if fan else "the step (--slice-spacing MM)")
        return needs

    def summary(self) -> dict[str, Any]:
        span = None if self.positions is None else [float(self.positions[0]), float(self.positions[-1])]
        return {
            "kind": self.kind,
            "spacing_mm": self.spacing,
            "angle_range_deg": span if self.kind == "fan" else None,
            "position_range_mm": span if self.kind == "stack" else None,
            "probe_radius_mm": self.probe_radius_mm if self.kind == "fan" else None,
            "probe_side": self.probe_side,
            "positive_angles_towards": self.positive_angles_towards,
            "columns_towards": self.columns_towards,
            "sources": self.sources,
            "notes": list(self.notes),
            "missing": self.missing,
        }
