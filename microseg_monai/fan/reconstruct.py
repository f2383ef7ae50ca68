"""Scan conversion: from the frames of a sweep to a Cartesian volume."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import sparse

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.core.threads import parallel_map
from microseg_monai.fan.layout import Layout
from microseg_monai.fan.measure import LARGEST_GAP

VOXEL_MM = 0.25
_MOST_VOXELS = 64e6
_SLICES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Arrays are (z, y, x), like frames, rows and columns.

    Attributes:
        coverage: the share of each voxel that is gland, from 0 to 255.
        affine: from (x, y, z) indices to millimetres: RAS in patient axes, else probe axes.
    """

    image: np.ndarray
    coverage: np.ndarray
    affine: np.ndarray
    in_patient_axes: bool

    @cached_property
    def mask(self) -> Mask:
        return (self.coverage > 127).view(np.uint8)

    @property
    def voxel_mm(self) -> float:
        return float(self.affine[0, 0])

    @property
    def axes(self) -> str:
        return "patient axes" if self.in_patient_axes else "probe axes"


def reconstruct(scan: Scan, mask: Mask, voxel_mm: float = VOXEL_MM) -> Reconstruction:
    converter = ScanConverter(scan, voxel_mm)
    image, coverage = converter.convert(scan.frames), converter.convert(mask, gain=255)
    return Reconstruction(image, coverage, converter.affine, scan.geometry.in_patient_axes)


class ScanConverter:
    """Averages each frame down to the voxel size, then interpolates in angle and radius.

    Every cut across the probe has the same weights, so that step is one sparse matrix product.
    """

    def __init__(self, scan: Scan, voxel_mm: float = VOXEL_MM) -> None:
        layout = Layout.of(scan)
        if layout is None or len(layout.planes) < 2:
            needs = " and ".join(scan.geometry.missing) or "frames in more than one plane"
            raise InputError(f"{scan.name}: a reconstruction needs {needs}")
        self.layout = layout
        corners = layout.to_xy(
            np.linspace(layout.planes[0], layout.planes[-1], 721)[:, None],
            np.array([layout.near_mm, layout.near_mm + layout.depth_mm]),
        )
        # A wide field gets coarser voxels instead of exhausting the memory.
        field_mm3 = np.ptp(corners[0]) * np.ptp(corners[1]) * layout.length_mm
        while field_mm3 / voxel_mm**3 > _MOST_VOXELS:
            voxel_mm *= 2
        self.voxel_mm = voxel_mm
        x, y = (np.arange(np.floor(v.min() / voxel_mm), np.ceil(v.max() / voxel_mm) + 1) * voxel_mm for v in corners)
        self.small_shape = max(round(layout.depth_mm / voxel_mm), 2), max(round(layout.length_mm / voxel_mm), 2)
        z = (np.arange(self.small_shape[1]) + 0.5) * voxel_mm
        self.along_probe = _linear(z * self.small_shape[1] / layout.length_mm - 0.5, self.small_shape[1])
        self.across_probe = self._weights(*(grid.ravel() for grid in np.meshgrid(x, y)))
        self.shape = len(z), len(y), len(x)

        geometry = scan.geometry
        self.flip_x = geometry.in_patient_axes and geometry.positive_angles_towards == "left"
        self.flip_z = geometry.in_patient_axes and geometry.columns_towards == "feet"
        self.affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1])
        self.affine[:3, 3] = -x[-1] if self.flip_x else x[0], y[0], -z[-1] if self.flip_z else z[0]

    def _weights(self, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        """From (plane, row) to (y, x). What the sweep did not see stays black."""
        layout, rows = self.layout, self.small_shape[0]
        position, radius = layout.from_xy(x, y)
        depth = (radius - layout.near_mm) / layout.depth_mm
        plane = np.interp(position, layout.planes, np.arange(len(layout.planes)))
        step = np.diff(layout.planes)[np.minimum(plane.astype(int), len(layout.planes) - 2)]
        seen = (position >= layout.planes[0]) & (position <= layout.planes[-1]) & (depth >= 0) & (depth <= 1)
        seen &= step <= LARGEST_GAP + 1e-6
        planes, plane_weights = _neighbours(plane, len(layout.planes))
        depths, depth_weights = _neighbours((1 - depth) * rows - 0.5, rows)
        columns = planes[:, :, None] * rows + depths[:, None, :]
        weights = plane_weights[:, :, None] * depth_weights[:, None, :] * seen[:, None, None]
        matrix = _matrix(columns, weights, len(layout.planes) * rows)
        matrix.eliminate_zeros()
        return matrix

    def convert(self, pixels: np.ndarray, gain: int = 1) -> np.ndarray:
        """uint8 (frames, rows, columns) to uint8 (z, y, x)."""
        layout = self.layout

        def plane(index: int) -> np.ndarray:
            frames = [pixels[frame][layout.box.slices] for frame in np.flatnonzero(layout.plane_of == index)]
            frames = [frame * np.uint8(gain) for frame in frames] if gain > 1 else frames
            small = [cv2.resize(frame, self.small_shape[::-1], interpolation=cv2.INTER_AREA) for frame in frames]
            return layout.scan.probe_down(np.asarray(np.mean(small, axis=0, dtype=np.float32)))

        planes = np.concatenate(parallel_map(plane, range(len(layout.planes))))
        volume = np.empty(self.shape, np.uint8)

        def fill(start: int) -> None:
            part = slice(start, start + _SLICES_AT_ONCE)
            touched = np.unique(self.along_probe[part].indices)
            cuts = self.across_probe @ (planes[:, touched] @ self.along_probe[part][:, touched].toarray().T)
            volume[part] = (cuts + 0.5).astype(np.uint8).T.reshape(-1, *self.shape[1:])

        parallel_map(fill, range(0, len(volume), _SLICES_AT_ONCE))
        return np.ascontiguousarray(volume[:: -1 if self.flip_z else 1, :, :: -1 if self.flip_x else 1])


def _neighbours(coordinate: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The two indices around each coordinate, and their linear weights."""
    coordinate = coordinate.clip(0, count - 1)
    lower = np.minimum(coordinate.astype(int), count - 2)
    return np.stack([lower, lower + 1], axis=1), np.stack([lower + 1 - coordinate, coordinate - lower], axis=1)


def _matrix(columns: np.ndarray, weights: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(len(columns) + 1) * columns[0].size
    return sparse.csr_array((weights.astype(np.float32).ravel(), columns.ravel(), starts), (len(columns), width))


def _linear(coordinate: np.ndarray, count: int) -> sparse.csr_array:
    return _matrix(*_neighbours(coordinate, count), count)
