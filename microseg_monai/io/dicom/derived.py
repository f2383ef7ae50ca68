"""What every DICOM object that we write shares: the source's patient and study, and our equipment."""

import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.uid import UltrasoundImageStorage, generate_uid

from microseg_monai.core.scan import Scan
from microseg_monai.core.version import __version__

SOFTWARE = "microseg-monai"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": SOFTWARE,
    "manufacturer_model_name": SOFTWARE,
    "software_versions": __version__,
    "device_serial_number": "0",
}

# DICOM requires these to be present, if only empty. Each has the form that a valid value takes.
_DATE, _TEXT = r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", r".*"
_IDENTIFIERS = {
    "PatientID": _TEXT,
    "PatientName": _TEXT,
    "PatientBirthDate": _DATE,
    "PatientSex": "[MFO]",
    "AccessionNumber": _TEXT,
    "StudyID": _TEXT,
    "StudyDate": _DATE,
    "StudyTime": r"(\d\d){1,3}(\.\d{1,6})?",
    "ReferringPhysicianName": _TEXT,
}


def blank_source(scan: Scan) -> Dataset:
    """The source's UIDs alone. highdicom rejects malformed identifiers, and quotes them in its warnings."""
    source, blank = scan.storage.header, Dataset()
    for keyword in _IDENTIFIERS:
        setattr(blank, keyword, None)
    blank.SOPClassUID = source.get("SOPClassUID") or UltrasoundImageStorage
    blank.SOPInstanceUID = scan.storage.instances[0] or generate_uid()
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID"):
        setattr(blank, keyword, source.get(keyword) or generate_uid(entropy_srcs=[keyword, scan.name]))
    blank.LossyImageCompression = "01" if source.get("LossyImageCompression") == "01" else "00"
    return blank


def as_standard_class(source: Dataset) -> Dataset:
    """highdicom knows no retired or private class. The caller puts the true one in its references."""
    standard = deepcopy(source)
    standard.SOPClassUID = UltrasoundImageStorage
    return standard


def save_for_patient(datasets: Mapping[Path, Dataset], scan: Scan) -> None:
    """With the source's identifiers, in UTF-8, so that a PACS files them with it. Malformed ones stay empty."""
    values = {keyword: str(scan.storage.header.get(keyword) or "") for keyword in (*_IDENTIFIERS, "IssuerOfPatientID")}
    valid = {key: text for key, text in values.items() if text and re.fullmatch(_IDENTIFIERS.get(key, _TEXT), text)}
    for path, dataset in datasets.items():
        for keyword, text in ({"SpecificCharacterSet": "ISO_IR 192"} | valid).items():
            setattr(dataset, keyword, text)
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)
