"""NRRD and MetaImage, through SimpleITK."""

import math
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import atomic
from microseg_monai.core.limits import refuse_oversized
from microseg_monai.io.intensity import luminance
from microseg_monai.io.stored import StoredImage
from microseg_monai.io.volume_grid import stored_volume

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_LONGEST_HEADER = 1 << 16


def read_itk(path: Path) -> StoredImage:
    """A Slicer segmentation keeps its layers as a last axis."""
    with reading(path, "NRRD or MetaImage"):
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        size, axes = reader.GetSize(), min(reader.GetDimension(), 3)
        if math.prod(size[3:]) > 1:
            raise InputError(f"{path}: has shape {size}; a scan's axes are columns, rows and frames, in that order")
        component_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        refuse_oversized(path, (*size, 1)[2::-1], component_bytes * reader.GetNumberOfComponents())
        image = reader.Execute()
        pixels = sitk.GetArrayFromImage(image)
    pixels = pixels.reshape(-1, size[1], size[0], image.GetNumberOfComponentsPerPixel())
    segments = _slicer_segments(image)
    if not segments:
        # ITK takes the images of a Slicer sequence for one image's colours.
        if (count := pixels.shape[3]) > 4 or (count > 1 and "list" in _nrrd_words(path, "kinds")):
            raise InputError(f"{path}: is a sequence of {count} images; save them as the frames of one volume")
        pixels = luminance(pixels) if pixels.shape[3] >= 3 else pixels[..., 0]
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    affine = np.eye(4)
    affine[:axes, :axes] = (direction * image.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = image.GetOrigin()[:axes]
    doubt = "The header's spacing is not in millimetres." if _nrrd_words(path, "(?:space )?units") - {"mm"} else ""
    stored = stored_volume(pixels, _LPS_TO_RAS @ affine, doubt=doubt)
    stored.segments = segments
    return stored


def _nrrd_words(path: Path, field: str) -> set[str]:
    """The values of a header field that ITK drops. `field` is a regular expression."""
    with path.open("rb") as file:
        header = re.split(r"\r?\n\r?\n", file.read(_LONGEST_HEADER).decode("latin-1"))[0]
    stated = re.search(rf"(?im)^{field}:(.*)", header)
    return set(re.findall(r"\w+", stated[1].lower())) if stated else set()


def _slicer_segments(image: sitk.Image) -> dict[str, tuple[int, int]]:
    tags = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments: dict[str, tuple[int, int]] = {}
    while (name := tags.get(f"Segment{len(segments)}_Name")) is not None:
        index = len(segments)
        place = int(tags.get(f"Segment{index}_Layer", index)), int(tags.get(f"Segment{index}_LabelValue", 1))
        segments[f"{name} ({index + 1})" if name in segments else name] = place
    return segments


def write_itk(path: Path, frames: np.ndarray, affine: np.ndarray) -> None:
    image, in_lps = sitk.GetImageFromArray(frames), _LPS_TO_RAS @ affine
    spacing = np.linalg.norm(in_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((in_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(in_lps[:3, 3].tolist())
    with atomic(path) as partial:
        sitk.WriteImage(image, str(partial), useCompression=True, compressionLevel=1)
