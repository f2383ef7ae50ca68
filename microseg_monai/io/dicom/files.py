"""One DICOM file, on disk or in a zip, and its header."""

import logging
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property

import pydicom
from pydicom.uid import UID, ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import Location
from microseg_monai.io.dicom.derived import SOFTWARE

# These warnings quote tag values, which may identify a patient, and reading tolerates what they report.
warnings.filterwarnings("ignore", module=r"pydicom\.(valuerep|charset)")
logging.getLogger("pydicom").setLevel(logging.ERROR)  # it logs each warning too


@dataclass(frozen=True, eq=False)
class DicomFile:
    location: Location
    header: pydicom.Dataset = field(repr=False)
    header_bytes: int

    @cached_property
    def frame_count(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @cached_property
    def stored_rank(self) -> tuple[int, list[str]]:
        """Instance number, then file name with its digits in numerical order."""
        name = [part.zfill(20) for part in re.split(r"(\d+)", self.location.name)]
        return int(self.header.get("InstanceNumber") or 0), name


def is_blank(location: Location) -> bool:
    """Empty, or cut off within a DICOM file's preamble of zeros."""
    with location.open("rb") as file:
        start = file.read(132)
    return len(start) < 132 and not any(start[:128])


def read_header(location: Location) -> DicomFile | None:
    """None for what is not a DICOM image: a stray, a DICOMDIR, a report or a segmentation."""
    with reading(location, "DICOM"), location.open("rb") as file:
        start = file.read(132)
        if start[128:] != b"DICM" and not start.startswith(b"\x08\x00"):  # the latter has no preamble
            if location.name.lower().endswith(".dcm"):
                raise InputError(f"{location}: is not a DICOM file, or is truncated")
            return None
        file.seek(0)
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        header.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
        kind = UID(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or "")
        if not kind.is_private and kind.keyword and not re.search("Image|Volume", kind.keyword):
            return None
        if kind == SecondaryCaptureImageStorage and header.get("Manufacturer") == SOFTWARE:
            return None  # our own reconstruction, back from a PACS
        if not all(header.get(keyword) for keyword in ("Rows", "Columns", "BitsAllocated")):
            raise InputError(f"{location}: is truncated, or has no image")
        found = DicomFile(location, header, file.tell())
        _ = found.frame_count, found.stored_rank  # a corrupt value fails here, under this file's name
        return found
