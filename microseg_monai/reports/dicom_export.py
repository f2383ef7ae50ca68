"""A result as DICOM objects that a PACS files with the source study."""

from pathlib import Path

from pydicom import Dataset

from microseg_monai.results import Result

_NEEDS_PROFILE = (
    "The SEG is on the source frames. A reconstructed series with its SEG would state the patient's left and right, "
    "which needs a fan and a site profile (--profile) with positive_angles_towards and columns_towards."
)


def write_dicom(folder: Path, result: Result) -> str | None:
    """Returns a note if something that users expect was left out."""
    scan, volume, measured = result.scan, result.reconstruction, result.measurements
    if scan.storage.format != "dicom" or not measured.areas_px.any():
        return None
    # highdicom takes a third of a second to import, which other inputs need not pay.
    from microseg_monai.io.dicom.derived import blank_source, save_for_patient
    from microseg_monai.io.dicom.frame_segmentation import frame_segmentation
    from microseg_monai.io.dicom.structured_report import measurement_report
    from microseg_monai.io.dicom.volume import axial, axial_series, segmentation

    caveat = " ".join(filter(None, ["For research only.", result.model["notice"]]))
    source, derived, network = blank_source(scan), None, result.model["network"]
    datasets: dict[Path, Dataset] = {}
    if volume and volume.in_patient_axes and volume.mask.any():
        series = axial_series(volume.image, volume.affine, source, caveat)
        derived = series, segmentation(series, axial(volume.mask), network, caveat)
        datasets = {folder / "series" / f"{image.InstanceNumber:04}.dcm": image for image in series}
        datasets[folder / "seg.dcm"] = derived[1]
    elif all(scan.storage.instances):
        datasets[folder / "seg.dcm"] = frame_segmentation(scan, result.mask, source, network, caveat)
    if volume:
        comments = [caveat, *(flag.message.replace("°", " degrees") for flag in measured.flags)]
        datasets[folder / "sr.dcm"] = measurement_report(measured.summary(), comments, source, derived)
    save_for_patient(datasets, scan)
    if not all(scan.storage.instances) and not derived:
        return "There is no SEG, because the source frames have no instance UIDs for it to name."
    return _NEEDS_PROFILE if volume and not derived else None
