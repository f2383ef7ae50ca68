"""Which reader takes which file. DICOM is known by its content instead."""

import os
import re
from pathlib import Path, PurePath

from microseg_monai.core.errors import InputError
from microseg_monai.io.stored import StoredImage

NIFTI = (".nii.gz", ".nii")
ITK = (".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
IMAGE_SUFFIXES = NIFTI + ITK + PICTURES


def is_image(path: PurePath) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) and not path.name.startswith(".")


def stem(name: str) -> str:
    """A file name without a suffix that we know. Other dots belong to the name."""
    suffix = next((end for end in (*IMAGE_SUFFIXES, ".dcm", ".zip") if name.lower().endswith(end)), "")
    return name[: len(name) - len(suffix)]


def without_case_suffix(name: str) -> str:
    """A case whose name is taken gets six digits of its identity as a suffix."""
    return re.sub(r"-[0-9a-f]{6}$", "", name)


def pixel_files(path: Path) -> list[Path]:
    """Where a detached NRRD or MetaImage header keeps its pixels."""
    if not (path.name.lower().endswith((".nhdr", ".mhd")) and path.is_file()):
        return []
    names = re.findall(rb"(?im)^(?:ElementDataFile *=|data ?file:) *(.*?)\s*$", path.read_bytes())
    return [path.parent / os.fsdecode(name) for name in names]


def read_image(path: Path, as_labels: bool = False) -> StoredImage:
    name = path.name.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if name.endswith(NIFTI):
        from microseg_monai.io.nifti import read_nifti

        return read_nifti(path)
    if name.endswith(ITK):
        from microseg_monai.io.itk import read_itk

        return read_itk(path)
    if name.endswith(PICTURES):
        from microseg_monai.io.pictures import read_picture

        return read_picture(path, as_labels)
    raise InputError(f"{path}: is not NIfTI, NRRD, MetaImage or a picture")
