"""Synthetic rotational sweeps of an ellipsoid, whose volume is known exactly."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from microseg_monai.core.geometry import PROBE_RADIUS_MM, Box, Geometry
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.core.threads import parallel_map

_FRAME_MM = (48.0, 68.4)  # rows by columns, with the scanner's proportions


@dataclass(frozen=True)
class Ellipsoid:
    """In probe axes: x across, y away from the probe, z along it. Tilts are about x, y and z."""

    centre_mm: tuple[float, float, float] = (0.0, 32.0, 28.0)
    radii_mm: tuple[float, float, float] = (22.0, 16.0, 20.0)
    tilts_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Ellipsoid":
        width, height, length, across, gap, along = rng.uniform((16, 12, 15, -4, 3, 26), (25, 18, 22, 4, 5, 33))
        centre = across, PROBE_RADIUS_MM + gap + height, along
        return cls(centre, (width, height, length), tuple(rng.uniform(-10, 10, 3)))

    @property
    def volume_ml(self) -> float:
        return 4 / 3 * np.pi * float(np.prod(self.radii_mm)) / 1000

    def level(self, angle_deg: float, radius: np.ndarray, along: np.ndarray) -> np.ndarray:
        """0 at the centre and 1 on the surface, over the plane at this angle."""
        to_unit = Rotation.from_euler("xyz", self.tilts_deg, degrees=True).as_matrix() / self.radii_mm
        outward = np.array([np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg)), 0])
        terms = zip(*(np.float32(v @ to_unit) for v in (outward, np.eye(3)[2], np.array(self.centre_mm))), strict=True)
        return np.sqrt(sum((radius * out + (along * up - centre)) ** 2 for out, up, centre in terms))


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Scan
    truth: Mask
    second_reader: Mask
    gland: Ellipsoid


def make_phantom(
    seed: int,
    frames: int = 40,
    shape: tuple[int, int] = (240, 342),
    gland: Ellipsoid | None = None,
    angles: np.ndarray | None = None,
) -> Phantom:
    """A speckled sweep with black margins, shadows, and a bladder whose border with the gland is faint.

    Both masks are synthetic. The second reader's strays by about a millimetre, and by more at the bladder.
    """
    rng = np.random.default_rng(seed)
    gland = gland or Ellipsoid.random(rng)
    if angles is None:
        steps = rng.uniform(0.4, 1.6, frames).cumsum()
        angles = np.interp(steps, steps[[0, -1]], (-62, 62)).round(3)
    rows, columns = shape
    spacing = round(_FRAME_MM[0] / rows, 6), round(_FRAME_MM[1] / columns, 6)
    box = Box(0, rows - rows // 15, columns // 14, columns - columns // 14)
    depth = ((box.bottom - np.arange(box.bottom) - 0.5) * spacing[0]).astype(np.float32)[:, None]
    along = ((np.arange(box.right - box.left) + 0.5) * spacing[1]).astype(np.float32)
    x, y, z = gland.centre_mm
    bladder = replace(gland, centre_mm=(x, y + 0.9 * gland.radii_mm[1], z + gland.radii_mm[2]), radii_mm=(20, 12, 13))
    brightness, contrast = rng.uniform((90, 0.45), (150, 0.65))

    image, truth, second = (np.zeros((len(angles), rows, columns), np.uint8) for _ in range(3))

    def paint(index: int) -> None:
        angle, rng = angles[index], np.random.default_rng([seed, index])
        level, urine = (body.level(angle, PROBE_RADIUS_MM + depth, along) for body in (gland, bladder))
        near_bladder = _step(urine, 1.25, 0.3)
        inside = _step(level, 1, 0.04 + 0.3 * near_bladder)
        capsule = 0.6 * np.exp(-(((level - 1.05) / 0.05) ** 2)) * (1 - near_bladder)
        outside = (1 + capsule) * (1 - 0.75 * _step(urine, 1, 0.1))
        echo = (contrast * inside + outside * (1 - inside)) * (1 + 0.15 * _blobs(rng, level.shape, 10))
        echo *= np.exp(-depth / 55) * (1 + 0.5 * np.exp(-((depth - 1) ** 2))) * _shadow(rng, depth, along)
        image[index][box.slices] = (6 + brightness * echo * _speckle(rng, level.shape)).clip(3, 254)
        truth[index][box.slices] = level <= 1
        second[index][box.slices] = level <= 1 + (0.04 + 0.1 * near_bladder) * _blobs(rng, level.shape, 5)

    parallel_map(paint, range(len(angles)))
    sources = dict.fromkeys(("geometry", "spacing_mm", "angles_deg"), "phantom")
    geometry = Geometry("fan", spacing, np.asarray(angles, float), sources=sources)
    return Phantom(Scan(image, geometry, f"phantom_{seed:02}", synthetic=True), truth, second, gland)


def _step(level: np.ndarray, edge: float, width: float | np.ndarray) -> np.ndarray:
    """1 well below `edge`, and 0 well above."""
    return (0.5 + (edge - level) / width).clip(0, 1)


def _blobs(rng: np.random.Generator, shape: tuple[int, ...], count: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((count, count), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _speckle(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The envelope of complex noise, in grains that are wider than they are tall."""
    grains = rng.standard_normal((150, 100, 2), np.float32)
    field = cv2.resize(grains, shape[::-1])
    return np.sqrt(field[..., 0] ** 2 + field[..., 1] ** 2) ** 0.7 * 1.15


def _shadow(rng: np.random.Generator, depth: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Behind a calcification, in about half of the frames."""
    place, start, width, darkness = rng.uniform((5, 5, 0.8, -0.8), (55, 22, 3, 0.8)).tolist()
    return 1 - max(darkness, 0) * np.exp(-(((along - place) / width) ** 2)) * (1 - _step(depth, start, 2))
