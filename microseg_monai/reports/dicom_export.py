"""A result as DICOM objects that a PACS files with the source study."""

from pathlib import Path

from pydicom import Dataset

from microseg_monai.results import Result

_NEEDS_PROFILE = (
    "Only the structured report was written. The series and its SEG would state the patient's left and right, "
    "which needs a fan and a site profile (--profile) with positive_angles_towards and columns_towards."
)


def write_dicom(folder: Path, result: Result) -> str | None:
    """Returns a note if something that users expect was left out."""
    scan, volume = result.scan, result.reconstruction
    if scan.storage.format != "dicom" or volume is None:
        return None
    # highdicom takes a third of a second to import, which other inputs need not pay.
    from microseg_monai.io.dicom.derived import blank_source, save_for_patient
    from microseg_monai.io.dicom.structured_report import measurement_report
    from microseg_monai.io.dicom.volume import axial_series, segmentation

    caveat = " ".join(filter(None, ["For research only.", result.model["notice"]]))
    source, derived = blank_source(scan), None
    datasets: dict[Path, Dataset] = {}
    if volume.in_patient_axes and volume.mask.any():
        series = axial_series(volume.image, volume.affine, source, caveat)
        derived = series, segmentation(series, volume.mask, result.model["network"], caveat)
        datasets = {folder / "series" / f"{image.InstanceNumber:04}.dcm": image for image in series}
        datasets[folder / "seg.dcm"] = derived[1]
    measured = result.measurements
    comments = [caveat, *(flag.message.replace("°", " degrees") for flag in measured.flags)]
    datasets[folder / "sr.dcm"] = measurement_report(measured.summary(), comments, source, derived)
    save_for_patient(datasets, scan)
    return None if derived else _NEEDS_PROFILE
