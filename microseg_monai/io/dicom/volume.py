"""A reconstructed volume as an axial DICOM series, with its segmentation."""

from copy import copy
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DSfloat

from microseg_monai.core.scan import Mask
from microseg_monai.core.version import __version__
from microseg_monai.io.dicom.derived import EQUIPMENT, SOFTWARE


def axial(volume: np.ndarray) -> np.ndarray:
    """From (superior, anterior, right) to DICOM's (superior, posterior, left)."""
    return np.ascontiguousarray(volume[:, ::-1, ::-1])


def _decimals(*values: float) -> Any:
    return [DSfloat(round(float(value), 6), auto_format=True) for value in values]


def axial_series(image: np.ndarray, affine: np.ndarray, source: Dataset, comment: str) -> list[Dataset]:
    """`image` is (z, y, x) with a diagonal RAS `affine`. The frame of reference is new: no scanner shares it."""
    slices, voxel = axial(image), affine[0, 0]
    right, anterior, inferior, _ = affine @ (image.shape[2] - 1, image.shape[1] - 1, 0, 1)
    first = hd.sc.SCImage(
        slices[0],
        "MONOCHROME2",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=generate_uid(),
        series_number=9001,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=SOFTWARE,
        patient_orientation=("L", "P"),
        series_description="Micro-ultrasound reconstruction (research)",
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    first.Modality, first.BodyPartExamined, first.ImageComments = "US", "PROSTATE", comment
    first.FrameOfReferenceUID, first.PositionReferenceIndicator = generate_uid(), None
    first.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    first.PixelSpacing, first.SliceThickness = _decimals(voxel, voxel), _decimals(voxel)[0]
    first.WindowCenter, first.WindowWidth = 128, 256

    series: list[Dataset] = []
    for index, pixels in enumerate(slices):
        dataset = Dataset({element.tag: copy(element) for element in first})  # a deep copy takes ten times as long
        dataset.ensure_file_meta()
        dataset.file_meta.TransferSyntaxUID, dataset.SOPInstanceUID = ExplicitVRLittleEndian, generate_uid()
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = _decimals(-right, -anterior, inferior + index * voxel)
        dataset.PixelData = pixels.tobytes() + b"\0" * (pixels.size % 2)
        series.append(dataset)
    return series


def segmentation(series: list[Dataset], mask: Mask, network: str, comment: str) -> hd.seg.Segmentation:
    """`mask` is like the pixels of `series`."""
    gland = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label="Prostate",
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=codes.SCT.Prostate,
        algorithm_type="AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            network, codes.DCM.ArtificialIntelligence, __version__, SOFTWARE
        ),
    )
    result = hd.seg.Segmentation(
        series,
        mask,
        "BINARY",
        [gland],
        series_instance_uid=generate_uid(),
        series_number=9002,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        series_description="Prostate segmentation (research)",
        content_label="PROSTATE",
        **EQUIPMENT,
    )
    result.ImageComments = comment
    return result
