"""A SEG on a sweep's own frames. It names each source frame, and states no geometry, as a fan has none to state."""

from copy import deepcopy

import numpy as np
from pydicom import Dataset

from microseg_monai.core.scan import Mask, Scan
from microseg_monai.io.dicom.derived import as_standard_class
from microseg_monai.io.dicom.volume import segmentation


def frame_segmentation(scan: Scan, mask: Mask, source: Dataset, network: str, comment: str) -> Dataset:
    """`source` is the scan's `blank_source`. Frames without a gland are left out, and there must be one with."""
    shown, storage = np.flatnonzero(mask.any(axis=(1, 2))), scan.storage
    # highdicom writes this for a single image only, so the other frames are added to its result.
    first = as_standard_class(source)
    first.Rows, first.Columns = mask.shape[1:]
    first.ensure_file_meta()
    first.file_meta.TransferSyntaxUID = storage.header.file_meta.TransferSyntaxUID
    seg = segmentation([first], mask[shown[:1]], network, comment)
    (template,), (series,) = seg.PerFrameFunctionalGroupsSequence, seg.ReferencedSeriesSequence
    is_cine = int(storage.header.get("NumberOfFrames") or 1) > 1

    def group(index: int) -> Dataset:
        described = deepcopy(template)
        (reference,) = described.DerivationImageSequence[0].SourceImageSequence
        reference.update(instance(storage.instances[index]))
        if is_cine:
            reference.ReferencedFrameNumber = int(scan.stored_indices[index]) + 1
        return described

    def instance(uid: str) -> Dataset:
        reference = Dataset()
        reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = source.SOPClassUID, uid
        return reference

    seg.PerFrameFunctionalGroupsSequence = list(map(group, shown.tolist()))
    seg.SourceImageSequence = series.ReferencedInstanceSequence = list(map(instance, dict.fromkeys(storage.instances)))
    bits = np.packbits(mask[shown], axis=None, bitorder="little").tobytes()
    seg.NumberOfFrames, seg.PixelData = len(shown), bits + b"\0" * (len(bits) % 2)
    seg.PatientOrientation = None
    return seg
