"""What every DICOM object that we write shares: the source's patient and study, and our equipment."""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.uid import generate_uid

from microseg_monai.core.scan import Scan
from microseg_monai.core.version import __version__

SOFTWARE = "microseg-monai"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": SOFTWARE,
    "manufacturer_model_name": SOFTWARE,
    "software_versions": __version__,
    "device_serial_number": "0",
}

# DICOM requires these to be present, if only empty, and converted exports often lack them.
_PATIENT_AND_STUDY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
)


def patient_and_study(scan: Scan) -> Dataset:
    source, identity = scan.storage.header, Dataset()
    for keyword in (*_PATIENT_AND_STUDY, "IssuerOfPatientID", "SOPClassUID", "SeriesInstanceUID"):
        if keyword in source:
            identity.add(deepcopy(source[keyword]))
        elif keyword in _PATIENT_AND_STUDY:
            setattr(identity, keyword, None)
    identity.StudyInstanceUID = source.get("StudyInstanceUID") or generate_uid(entropy_srcs=[scan.name])
    return identity


def finish(dataset: Dataset, identity: Dataset) -> Dataset:
    """Copy the identifiers exactly, in UTF-8, so that a PACS files the object with its source."""
    dataset.SpecificCharacterSet = "ISO_IR 192"
    for keyword in (*_PATIENT_AND_STUDY, "IssuerOfPatientID"):
        if keyword in identity:
            value = identity.get(keyword)
            setattr(dataset, keyword, str(value) if value else None)
    return dataset


def save_all(datasets: Iterable[tuple[Path, Dataset]]) -> None:
    for path, dataset in datasets:
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)
