"""The gland's surface as a closed triangle mesh."""

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter
from skimage.measure import marching_cubes

from microseg_monai.fan.reconstruct import Reconstruction

# Evens out the steps between frames. It moves the surface of a 20 ml gland by 0.015 mm.
_SMOOTHING_MM = 0.5


def surface(volume: Reconstruction) -> np.ndarray:
    """(triangles, 3 corners, xyz) in the reconstruction's millimetres, wound so that normals point out."""
    if not (boxes := find_objects(volume.mask)):
        return np.empty((0, 3, 3))
    sigma, step = _SMOOTHING_MM / volume.voxel_mm, max(round(_SMOOTHING_MM / volume.voxel_mm), 1)
    margin = int(4 * sigma) + 2 * step
    window = tuple(slice(max(axis.start - 2, 0), axis.stop + 2) for axis in boxes[0])
    smooth = gaussian_filter(np.pad(volume.coverage[window], margin), sigma, output=np.float32, truncate=3)
    smooth = smooth[::step, ::step, ::step]
    smooth[np.abs(smooth - 127.5) < 0.05] = 127.55  # a corner on the surface would pinch its triangles to nothing
    if smooth.max() <= 127.5:
        return np.empty((0, 3, 3))
    corners, faces, _, _ = marching_cubes(smooth, 127.5)
    indices = (step * corners + [axis.start - margin for axis in window])[:, ::-1]
    return (indices @ volume.affine[:3, :3].T + volume.affine[:3, 3])[faces]
