"""What lies beside a mask says which scan it was made for, with what geometry and in which frame order."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Scan
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.result_files import MASK_FILES, RESULT_FILE, is_our_folder, stored_summary
from microseg_monai.io.scans import load_scan, only_scan
from microseg_monai.io.sidecars import in_order_of, read_settings, sidecar_of, write_settings
from microseg_monai.io.source import ScanSource


def scan_of_mask(
    scan: PathLike, mask: Path, options: GeometryOptions, sidecar: PathLike | None = None
) -> tuple[ScanSource, Scan]:
    """The mask's sidecar chooses among several series, and restores the geometry that the mask was made with.

    Args:
        sidecar: the scan's, where a search from `scan` would not reach it.
    """
    of_mask, result = settings_beside(mask), stored_summary(mask.parent) if _is_in_result(mask) else {}
    source = only_scan(scan, instance_uids=of_mask.source_uids if of_mask else None)
    name = result["case"] if "fingerprint" in result else source.name  # as the user's tables know it
    source = replace(source.as_case(name), sidecar=Path(sidecar) if sidecar else source.sidecar)
    loaded = load_scan(source, options, of_mask)
    if "fingerprint" in result and result["format"] != "dicom" and result["fingerprint"] != loaded.fingerprint():
        raise InputError(f"{mask}: lies in the results of another scan than {source}, or that has changed since")
    return source, loaded


def settings_beside(mask: Path) -> GeometrySettings | None:
    """A correction that is saved in a result's folder under a new name shares the sidecar of the mask there."""
    own = _read(mask)
    shared = _read(mask.with_name(MASK_FILES[0])) if _is_in_result(mask) else None
    if own and shared and own.source_uids and own == own.pairing:
        return in_order_of(own, shared, mask)
    return own or shared


def pin_frame_order(corrections: Iterable[Path], new_result: Path) -> None:
    """Before a rerun reorders a result's frames, its corrections get sidecars with the order that they have."""
    new = _read(new_result / MASK_FILES[0])
    for path in corrections:
        old = None if sidecar_of(path).exists() else _read(path.with_name(MASK_FILES[0]))
        if old and old.source_uids and not (new and new.pairing == old.pairing):
            write_settings(sidecar_of(path), old.pairing, durable=True)


def _is_in_result(mask: Path) -> bool:
    return mask.with_name(RESULT_FILE).is_file() and is_our_folder([path.name for path in mask.parent.iterdir()])


def _read(mask: Path) -> GeometrySettings | None:
    return read_settings(sidecar_of(mask)) if sidecar_of(mask).is_file() else None
