"""Write a synthetic sweep in the form of a converted scanner export."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import UltrasoundImageStorage, generate_uid

from microseg_monai.core.files import atomic
from microseg_monai.core.scan import PHANTOM_MARK, Scan
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.sidecars import FOLDER_SIDECAR


def phantom_datasets(scan: Scan) -> Iterator[Dataset]:
    """One RGB image per frame, with its angle in SliceLocation and no position or orientation."""
    if scan.angles is None or scan.spacing is None:
        raise ValueError("a DICOM phantom needs angles and a spacing")
    identity = [scan.name, scan.fingerprint()]
    for number, (frame, angle) in enumerate(zip(scan.frames, scan.angles, strict=True), start=1):
        dataset = Dataset()
        dataset.SOPClassUID, dataset.Modality = UltrasoundImageStorage, "US"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            per_frame = [str(number)] * (keyword == "SOPInstanceUID")
            setattr(dataset, keyword, generate_uid(entropy_srcs=[keyword, *identity, *per_frame]))
        dataset.PatientName, dataset.PatientID = "Phantom^Synthetic", scan.name
        dataset.Manufacturer, dataset.ImageComments = "microseg-monai", PHANTOM_MARK
        dataset.SeriesNumber, dataset.InstanceNumber = 1, number
        dataset.SliceLocation, dataset.PixelSpacing = f"{angle:.6g}", [f"{step:.8g}" for step in scan.spacing]
        dataset.set_pixel_data(np.repeat(frame[..., None], 3, axis=2), "RGB", 8, generate_instance_uid=False)
        yield dataset


def write_phantom_series(folder: Path, scan: Scan) -> None:
    """A sidecar says that it is a fan, since no scanner's name does."""
    for dataset in phantom_datasets(scan):
        with atomic(folder / f"{dataset.InstanceNumber:04}.dcm") as partial:
            dataset.save_as(partial, enforce_file_format=True)
    (folder / FOLDER_SIDECAR).write_text(GeometrySettings(geometry="fan").model_dump_json(exclude_none=True))
