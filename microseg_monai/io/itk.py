"""NRRD and MetaImage, through SimpleITK."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from microseg_monai.core.errors import InputError, reading
from microseg_monai.io.intensity import luminance
from microseg_monai.io.stored import StoredImage
from microseg_monai.io.volume_grid import stored_volume

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read_itk(path: Path) -> StoredImage:
    """A Slicer segmentation keeps its layers as a last axis."""
    with reading(path, "NRRD or MetaImage"):
        image = sitk.ReadImage(str(path))
        pixels = sitk.GetArrayFromImage(image)
    size, axes = image.GetSize(), min(image.GetDimension(), 3)
    if np.prod(size[3:]) > 1:
        raise InputError(f"{path}: has shape {size}; a scan has 2 or 3 axes longer than 1")
    pixels = pixels.reshape(-1, size[1], size[0], image.GetNumberOfComponentsPerPixel())
    segments = _slicer_segments(image)
    if not segments:
        pixels = luminance(pixels) if pixels.shape[3] >= 3 else pixels[..., 0]
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    affine = np.eye(4)
    affine[:axes, :axes] = (direction * image.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = image.GetOrigin()[:axes]
    stored = stored_volume(pixels, _LPS_TO_RAS @ affine)
    stored.segments = segments
    return stored


def _slicer_segments(image: sitk.Image) -> dict[str, tuple[int, int]]:
    tags = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments: dict[str, tuple[int, int]] = {}
    while (name := tags.get(f"Segment{len(segments)}_Name")) is not None:
        index = len(segments)
        place = int(tags.get(f"Segment{index}_Layer", index)), int(tags.get(f"Segment{index}_LabelValue", 1))
        segments[f"{name} ({index + 1})" if name in segments else name] = place
    return segments
