"""Where each pixel of a sweep lies in probe axes, and how much volume it stands for."""

from dataclasses import dataclass

import numpy as np

from microseg_monai.core.geometry import Box
from microseg_monai.core.scan import Scan


@dataclass(frozen=True, eq=False)
class Layout:
    """Rows and columns here count within `crop`: the tissue region, with the probe at the bottom.

    Attributes:
        planes: the distinct positions, ascending.
        plane_of: each frame's index in `planes`.
    """

    scan: Scan
    planes: np.ndarray
    plane_of: np.ndarray
    row_mm: float
    column_mm: float

    @classmethod
    def of(cls, scan: Scan) -> "Layout | None":
        """None unless the geometry is fully known."""
        if scan.spacing is None or scan.geometry.positions is None:
            return None
        planes, plane_of = np.unique(scan.geometry.positions, return_inverse=True)
        return cls(scan, planes, plane_of, *scan.spacing)

    @property
    def is_fan(self) -> bool:
        return self.scan.geometry.kind == "fan"

    @property
    def box(self) -> Box:
        return self.scan.tissue

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        return self.scan.probe_down(pixels[(..., *self.box.slices)])

    @property
    def near_mm(self) -> float:
        """The distance of the probe's surface from its axis."""
        return self.scan.geometry.probe_radius_mm if self.is_fan else 0.0

    @property
    def depth_mm(self) -> float:
        return (self.box.bottom - self.box.top) * self.row_mm

    @property
    def length_mm(self) -> float:
        return (self.box.right - self.box.left) * self.column_mm

    @property
    def radii(self) -> np.ndarray:
        """Of each row's centre."""
        return self.near_mm + self.depth_mm - (np.arange(self.box.bottom - self.box.top) + 0.5) * self.row_mm

    @property
    def shares(self) -> np.ndarray:
        """Each frame's part of the sweep, from midpoint to midpoint. Frames in one plane split its part."""
        edges = np.concatenate([self.planes[:1], (self.planes[1:] + self.planes[:-1]) / 2, self.planes[-1:]])
        return (np.diff(edges) / np.bincount(self.plane_of))[self.plane_of]

    def voxel_mm3(self) -> np.ndarray:
        """(frames, rows): the volume of one pixel there."""
        thickness = np.radians(self.radii) if self.is_fan else np.ones_like(self.radii)
        return np.outer(self.shares, thickness) * self.row_mm * self.column_mm

    def to_xy(self, position: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_fan:
            return position + 0 * radius, radius + 0 * position
        return radius * np.sin(np.radians(position)), radius * np.cos(np.radians(position))

    def from_xy(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (np.degrees(np.arctan2(x, y)), np.hypot(x, y)) if self.is_fan else (x, y)
