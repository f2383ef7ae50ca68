"""What the tags of a series say about its geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from microseg_monai.core.errors import reading
from microseg_monai.core.geometry import Box
from microseg_monai.io.dicom.files import DicomFile
from microseg_monai.io.stored import Evidence

_MICRO_ULTRASOUND_SHAPE = (962, 1372)
_TWO_DIMENSIONAL, _TISSUE, _CENTIMETRES = 1, 1, 3
_MACROS = {
    "PixelSpacing": "PixelMeasuresSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
}


def gather_evidence(files: Sequence[DicomFile]) -> Evidence:
    first = files[0].header
    named = "exactimaging" in str(first.get("Manufacturer", "")).lower().replace(" ", "")
    evidence = Evidence(micro_ultrasound=named or (first.Rows, first.Columns) == _MICRO_ULTRASOUND_SHAPE)
    _read_regions(files, evidence)
    _read_pixel_spacing(files, evidence)
    _read_positions(files, evidence)
    return evidence


def _per_frame(files: Sequence[DicomFile], keyword: str, length: int, evidence: Evidence) -> np.ndarray | None:
    """(frames, length), or None unless every frame has the tag."""
    values = []
    for file in files:
        with reading(file.location, f"DICOM ({keyword})"):
            for frame in range(file.frame_count):
                value = _frame_value(file.header, frame, keyword)
                if value is not None and value != "":
                    values.append(_numbers(value, length))
    total = sum(file.frame_count for file in files)
    if len(values) == total and np.isfinite(values).all():
        return np.stack(values)
    if values:
        evidence.notes.append(f"{keyword} is missing or malformed in some of the {total} frames.")
    return None


def _numbers(value: Any, length: int) -> np.ndarray:
    """NaN if malformed: the frames can still be segmented, and an option may supply the value."""
    try:
        return np.array(value if length == 1 else list(value), float).reshape(length)
    except (TypeError, ValueError):
        return np.full(length, np.nan)


def _frame_value(header: Dataset, frame: int, keyword: str) -> Any:
    if "NumberOfFrames" in header:
        if keyword == "SliceLocation" and len(vector := header.get("SliceLocationVector") or []) > frame:
            return vector[frame]
        per_frame = list(header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1])
        for group in [*per_frame, *header.get("SharedFunctionalGroupsSequence", [])]:
            for item in group.get(_MACROS[keyword], []) if keyword in _MACROS else []:
                if keyword in item:
                    return item.get(keyword)
    return header.get(keyword)


def _read_pixel_spacing(files: Sequence[DicomFile], evidence: Evidence) -> None:
    spacings = _per_frame(files, "PixelSpacing", 2, evidence)
    if spacings is None:
        return
    if not np.allclose(spacings, spacings[0], rtol=1e-3, atol=0):
        evidence.spacing = None
        evidence.notes.append("PixelSpacing changes within the series, as when the depth setting is changed.")
    elif (spacings[0] == 1).all() or not (spacings[0] > 0).all():
        evidence.notes.append("PixelSpacing is a placeholder, not millimetres.")
    elif evidence.spacing and not np.allclose(evidence.spacing, spacings[0], rtol=0.01, atol=0):
        evidence.spacing = None
        evidence.notes.append("PixelSpacing and the ultrasound region disagree about the size of a pixel.")
    else:
        evidence.spacing = float(spacings[0, 0]), float(spacings[0, 1])
        evidence.spacing_source = "DICOM PixelSpacing"


def _read_regions(files: Sequence[DicomFile], evidence: Evidence) -> None:
    regions = set()
    for file in files:
        with reading(file.location, "DICOM (SequenceOfUltrasoundRegions)"):
            for region in file.header.get("SequenceOfUltrasoundRegions", []):
                if (region.RegionSpatialFormat, region.RegionDataType) == (_TWO_DIMENSIONAL, _TISSUE):
                    regions.add(_box_and_spacing(region))
    if len(regions) > 1:
        evidence.notes.append("The series has several different tissue regions, so none was used.")
    elif regions:
        (box, spacing), rows, columns = regions.pop(), files[0].header.Rows, files[0].header.Columns
        # Scanners differ on whether the far corner is inside, hence the one pixel of grace.
        if box.top < box.bottom <= rows + 1 and box.left < box.right <= columns + 1:
            evidence.tissue_box = Box(box.top, min(box.bottom, rows), box.left, min(box.right, columns))
            evidence.spacing, evidence.spacing_source = spacing, "DICOM SequenceOfUltrasoundRegions"
        else:
            evidence.notes.append("The tissue region overruns the image, which was resized after calibration.")


def _box_and_spacing(region: Dataset) -> tuple[Box, tuple[float, float] | None]:
    box = Box(
        region.RegionLocationMinY0,
        region.RegionLocationMaxY1 + 1,
        region.RegionLocationMinX0,
        region.RegionLocationMaxX1 + 1,
    )
    if not region.get("PhysicalUnitsYDirection") == region.get("PhysicalUnitsXDirection") == _CENTIMETRES:
        return box, None
    spacing = 10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)
    return box, spacing if all(0 < step < np.inf for step in spacing) else None


def _read_positions(files: Sequence[DicomFile], evidence: Evidence) -> None:
    location = _per_frame(files, "SliceLocation", 1, evidence)
    position = _per_frame(files, "ImagePositionPatient", 3, evidence)
    for keyword, values in (("SliceLocation", location), ("ImagePositionPatient", position)):
        if values is not None and np.ptp(values[:, -1]) > 0:
            evidence.angle_tags[keyword] = values[:, -1]

    orientation = _per_frame(files, "ImageOrientationPatient", 6, evidence)
    if orientation is not None and not np.allclose(orientation, orientation[0], atol=1e-3):
        return  # not parallel, so these positions are no stack's
    if position is not None and orientation is not None:
        along_normal = position @ np.cross(orientation[0, :3], orientation[0, 3:])
        if np.ptp(along_normal) > 0:
            evidence.stack_positions, evidence.stack_source = along_normal, "DICOM ImagePositionPatient"
            return
    steps = [np.abs(np.diff(values)) for values in evidence.angle_tags.values()]
    if steps and np.allclose(steps[0], steps[-1], atol=0.01):
        keyword, evidence.stack_positions = next(iter(evidence.angle_tags.items()))
        evidence.stack_source = f"DICOM {keyword}"
