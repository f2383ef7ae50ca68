"""The volume as a DICOM measurement report (TID 1500)."""

from collections.abc import Mapping, Sequence
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from microseg_monai.io.dicom.derived import EQUIPMENT, SOFTWARE, as_standard_class

_MILLILITRE = Code("mL", "UCUM", "milliliter")
_EXTENTS = {"width_mm": codes.SCT.Width, "height_mm": codes.DCM.Height, "length_mm": codes.SCT.Length}


def measurement_report(
    measured: Mapping[str, Any],
    comments: Sequence[str],
    source: Dataset,
    derived: tuple[list[Dataset], hd.seg.Segmentation] | None,
) -> Dataset:
    """`measured` is a measurement summary with a volume. `derived` is the series and its SEG, if written."""
    name = "Prostate (lower bound: gland cut off)" if measured["volume_is_lower_bound"] else "Prostate"
    content: dict[str, Any] = {
        "tracking_identifier": hd.sr.TrackingIdentifier(generate_uid(), name),
        "finding_sites": [hd.sr.FindingSite(codes.SCT.Prostate)],
        "measurements": [
            hd.sr.Measurement(codes.SCT.Volume, round(measured["volume_ml"], 2), _MILLILITRE),
            *(
                hd.sr.Measurement(code, round(measured[key], 1), codes.UCUM.Millimeter)
                for key, code in _EXTENTS.items()
            ),
        ],
    }
    if derived:
        series, seg = derived
        evidence = [seg, *series]
        images = hd.sr.SourceSeriesForSegmentation(series[0].SeriesInstanceUID)
        segment = hd.sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, 1, source_series=images)
        group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **content)
    else:
        evidence = [as_standard_class(source)]
        group = hd.sr.MeasurementsAndQualitativeEvaluations(**content)  # type: ignore[assignment]
    for comment in comments:
        group[0].ContentSequence.append(hd.sr.TextContentItem(codes.DCM.Comment, comment, "CONTAINS"))

    device = hd.sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[SOFTWARE]), name=SOFTWARE)
    report = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=Code("25061-3", "LN", "US unspecified body region"),
        imaging_measurements=[group],
    )
    document = hd.sr.ComprehensiveSR(
        evidence,
        report,
        series_instance_uid=generate_uid(),
        series_number=9003,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        series_description="Prostate volume (research)",
        is_complete=True,
        **EQUIPMENT,
    )
    for element in () if derived else document.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = source.SOPClassUID
    return document
