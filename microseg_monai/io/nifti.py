"""NIfTI. On disk the axes are (columns, rows, frames): the reverse of ours.

nibabel handles the header. Pixels go through ISA-L, which is several times faster than its zlib.
"""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from numpy.lib.recfunctions import structured_to_unstructured

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import atomic
from microseg_monai.core.geometry import Box
from microseg_monai.core.limits import refuse_oversized
from microseg_monai.core.scan import PHANTOM_MARK
from microseg_monai.io.intensity import luminance
from microseg_monai.io.stored import StoredImage
from microseg_monai.io.volume_grid import stored_volume

# The public dataset's header. A fan has no honest one, so ours get the same.
PLACEHOLDER_AFFINE = np.diag([-1.0, -1.0, 4.0, 1.0])
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def read_nifti(path: Path) -> StoredImage:
    with reading(path, "NIfTI"):
        image: Any = nibabel.load(path)
        shape = (*image.shape, 1)[:3]
        if image.ndim < 2 or np.prod(image.shape) != np.prod(shape):
            raise InputError(
                f"{path}: has shape {image.shape}; a scan's axes are columns, rows and frames, in that order"
            )
        proxy = image.dataobj
        refuse_oversized(path, shape[::-1], proxy.dtype.itemsize)
        pixels = np.empty(shape[::-1], proxy.dtype)
        with (igzip.open if path.name.lower().endswith(".gz") else open)(path, "rb") as file:
            file.seek(proxy.offset)
            # Frame by frame, because the decompressor would otherwise hold a second copy of the sweep.
            if any(file.readinto(frame.view(np.uint8).ravel()) < frame.nbytes for frame in pixels):
                raise InputError(f"{path}: is truncated")
            file.read(1)  # reaching the end checks gzip's CRC
        if pixels.dtype.names:
            pixels = luminance(structured_to_unstructured(pixels))
        elif (proxy.slope, proxy.inter) != (1, 0):
            pixels = pixels * np.float32(proxy.slope) + np.float32(proxy.inter)
        to_mm = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
        affine = np.diag([to_mm, to_mm, to_mm, 1]) @ _affine(image.header)
        doubt = "The header's sform and qform disagree about the spacing." if _forms_disagree(image.header) else ""
    stored = stored_volume(pixels, affine, image.header, doubt)
    stored.synthetic = PHANTOM_MARK.encode() in image.header["descrip"].item()
    return stored


def is_placed(header: Any) -> bool:
    """False for a NIfTI header that gives its voxels a size and no place, as MATLAB's does."""
    return not isinstance(header, nibabel.Nifti1Header) or bool(header["sform_code"] or header["qform_code"])


def _affine(header: Any) -> np.ndarray:
    """Without a place, it is where ITK's viewers show the file. nibabel would centre it."""
    return header.get_best_affine() if is_placed(header) else np.diag([*header["pixdim"][1:4] * [-1, -1, 1], 1])


def _forms_disagree(header: Any) -> bool:
    """nibabel would take the sform's steps, and ITK the qform's."""
    axes = min(header["dim"][0], 3)
    steps = np.linalg.norm(header.get_sform()[:3, :axes], axis=0)
    both = header["sform_code"] and header["qform_code"]
    return bool(both) and not np.allclose(steps, header["pixdim"][1 : 1 + axes], rtol=0.01, atol=0)


def write_nifti(
    path: Path,
    frames: np.ndarray,
    affine: np.ndarray = PLACEHOLDER_AFFINE,
    like: nibabel.Nifti1Header | None = None,
    description: str = "",
    keep: Box | None = None,
    durable: bool = False,
) -> None:
    """Write uint8 frames.

    Args:
        like: gives the exact grid of another file, and none of its text.
        keep: pixels outside this box, where identifiers get burned in, are written black.
    """
    header = nibabel.Nifti1Header()
    header.set_data_dtype(np.uint8)
    header["descrip"] = description.encode()
    if like is None:
        header.set_data_shape(frames.shape[::-1])
        header.set_sform(affine, "aligned")
        header.set_qform(affine, "aligned")
        header.set_xyzt_units("mm")
    else:
        header.set_data_shape(like.get_data_shape())
        for name in like:
            if name.startswith(("pixdim", "xyzt_units", "qform", "sform", "quatern", "qoffset", "srow")):
                header[name] = like[name]
    with atomic(path, durable) as partial, partial.open("wb") as raw:
        compressed = path.name.endswith(".gz")
        with igzip.IGzipFile("", "wb", 1, raw, mtime=0) if compressed else raw as file:
            header.write_to(file)
            canvas, window = np.zeros(frames.shape[1:], np.uint8), keep.slices if keep else ...
            for frame in frames:
                canvas[window] = frame[window]
                file.write(canvas.data)
