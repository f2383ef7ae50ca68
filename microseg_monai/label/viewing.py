"""What the annotator's viewer shows. Masks travel in that order, even if a scan's angles change meanwhile."""

from pathlib import Path

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.io.masks import write_frames
from microseg_monai.io.sidecars import sidecar_of
from microseg_monai.label.labels import Labels

_KEPT_FILES = 8  # a full sweep's takes 300 MB


def file_to_show(labels: Labels, case: str) -> Path:
    version = labels.cases.version(case)
    path = labels.folder / "frames" / labels.reader / f"{case}.nii.gz"
    if not (path.is_file() and labels.notes(case, _shown(labels)).get("version") == version):
        by_age = sorted(path.parent.glob("[!.]*.nii.gz"), key=lambda file: file.stat().st_mtime, reverse=True)
        for stale in (path, *by_age[_KEPT_FILES - 1 :]):
            sidecar_of(stale).unlink(missing_ok=True)
            stale.unlink(missing_ok=True)
        scan = labels.cases.read(case)
        shown = {"version": version, "fingerprint": scan.fingerprint(), "order": scan.stored_indices.tolist()}
        labels.note(case, _shown(labels), shown, replace=True)
        write_frames(path, scan)
    return path.resolve()


def _shown(labels: Labels) -> str:
    """Each reader has a note of their own, since their servers may order a sweep differently."""
    return f"shown to {labels.reader}"


def to_viewer(labels: Labels, scan: Scan, mask: Mask) -> Mask:
    places = _places(labels, scan)
    return scan.in_file_order(mask) if places is None else mask[places]


def from_viewer(labels: Labels, scan: Scan, mask: Mask) -> Mask:
    """`mask` is as `read_mask` gives it."""
    places = _places(labels, scan)
    return mask if places is None else mask[places.argsort()]


def _places(labels: Labels, scan: Scan) -> np.ndarray | None:
    """The index in `scan.frames` of each DICOM frame that is shown, if those differ. Files are shown as stored."""
    shown = labels.notes(scan.name, _shown(labels))
    if shown and shown["fingerprint"] != scan.fingerprint():
        raise InputError(f"The scan of case {scan.name} has changed since it was opened; open it again")
    if not shown or scan.storage.format != "dicom" or shown["order"] == scan.stored_indices.tolist():
        return None
    return scan.stored_indices.argsort()[shown["order"]]
