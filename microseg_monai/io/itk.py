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
        if reader.GetNumberOfComponents() > 1 and _is_sequence(reader):
            raise InputError(
                f"{path}: is a sequence of {reader.GetNumberOfComponents()} images; save them as one volume's frames"
            )
        component_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        refuse_oversized(path, (*size, 1)[2::-1], component_bytes * reader.GetNumberOfComponents())
        image = reader.Execute()
        pixels = sitk.GetArrayFromImage(image)
    pixels = pixels.reshape(-1, size[1], size[0], image.GetNumberOfComponentsPerPixel())
    segments = _slicer_segments(image)
    if not segments:
        pixels = luminance(pixels) if pixels.shape[3] >= 3 else pixels[..., 0]
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    affine = np.eye(4)
    affine[:axes, :axes] = (direction * image.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = image.GetOrigin()[:axes]
    stored = stored_volume(pixels, _LPS_TO_RAS @ affine, doubt=_other_units(path))
    stored.segments = segments
    return stored


def _is_sequence(reader: sitk.ImageFileReader) -> bool:
    """ITK takes the images of a Slicer sequence for one image's colours."""
    tags = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    return "Segment0_Name" not in tags and (
        tags.get("NRRD_kinds[pixel]") == "list" or reader.GetNumberOfComponents() > 4
    )


def _other_units(path: Path) -> str:
    """ITK drops a NRRD's units."""
    with path.open("rb") as file:
        header = re.split(rb"\r?\n\r?\n", file.read(_LONGEST_HEADER))[0]
    stated = re.search(rb"(?im)^(?:space )?units:(.*)", header)
    other = stated and set(re.findall(rb"\w+", stated[1].lower())) - {b"mm"}
    return "The header's spacing is not in millimetres." if other else ""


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
