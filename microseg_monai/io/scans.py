"""Reading scans of every format."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.core.limits import refuse_oversized
from microseg_monai.core.scan import PHANTOM_MARK, Scan, Storage
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.dicom.evidence import gather_evidence
from microseg_monai.io.dicom.pixels import decode_series
from microseg_monai.io.formats import read_image
from microseg_monai.io.intensity import to_uint8
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.resolve import MASK_SIDECAR, OPTION, PROFILE, SIDECAR, SPACING_TABLE, resolve_geometry
from microseg_monai.io.search import Found, search
from microseg_monai.io.sidecars import for_source, read_settings
from microseg_monai.io.source import ScanSource
from microseg_monai.io.stored import StoredImage

ScanLike: TypeAlias = Scan | ScanSource | PathLike | np.ndarray


def find_scans(path: PathLike) -> list[ScanSource]:
    """Every scan in a file, folder or zip. A damaged file is listed too, and fails when it is read."""
    return search(path).scans


def read_scan(source: ScanSource | PathLike | np.ndarray, **options: Any) -> Scan:
    """Read one scan. `options` are those of `GeometryOptions`: `spacing`, `angles`, `profile` and so on."""
    return load_scan(source, GeometryOptions(**options))


def find_all(paths: Sequence[PathLike]) -> Found:
    """Paths are searched together, because a shell expands `sweep/*.dcm` into one path per frame."""
    found = search(*paths)
    if not found.scans:
        raise InputError(
            f"{paths[0]}: holds no scan in a known format ({found.skipped} files skipped). DICOM is read from "
            "files, folders and zips; NIfTI, NRRD, MetaImage and pictures from files and folders."
        )
    found.scans = list({scan.identity: scan for scan in found.scans}.values())
    return found


def only_scan(*paths: PathLike, instance_uids: Sequence[str] | None = None) -> ScanSource:
    """`instance_uids`, from a mask's sidecar, choose among several series."""
    found = find_all(paths)
    if instance_uids and (meant := [scan for scan in found.scans if set(scan.instance_uids) == set(instance_uids)]):
        return meant[0]
    if problems := [scan.problem for scan in found.scans if scan.problem]:
        raise InputError("\n".join(problems))
    if len(found.scans) > 1:
        raise InputError(f"{paths[0]}: holds {len(found.scans)} scans; give one (`find_scans` lists them)")
    return found.scans[0]


def load_scan(source: ScanLike, options: GeometryOptions, of_mask: GeometrySettings | None = None) -> Scan:
    """`of_mask` is the sidecar of a mask that was made from this scan. It fills in what the scan's leaves out."""
    if isinstance(source, Scan):
        return source
    if isinstance(source, np.ndarray):
        if source.ndim not in (2, 3) or min(source.shape[-2:]) <= 4 or not source.size:
            raise InputError(f"an array must be grey (frames, rows, columns) or one frame, not {source.shape}")
        stored = StoredImage(source.reshape(-1, *source.shape[-2:]), Storage())
        return _from_stored(stored, "scan", _layers(options), "the array")
    if not isinstance(source, ScanSource):
        source = only_scan(source)
    if source.problem:
        raise InputError(source.problem)
    sidecar = _sidecar(source)
    if sidecar and sidecar.source_uids and not source.files:
        _refuse_unless_in_order(source, sidecar, options.settings, of_mask)
    stated = _layers(options, options.from_table(source), sidecar, of_mask)
    if source.files:
        scan = _from_dicom(source, stated)
    else:
        scan = _from_stored(read_image(source.path), source.name, stated, source.path)
    scan.refuse_if_blank(source)
    return scan


def _refuse_unless_in_order(
    source: ScanSource, sidecar: GeometrySettings, given: GeometrySettings, of_mask: GeometrySettings | None
) -> None:
    """A result's `frames.nii.gz` is sorted by angle, and has none of its source's tags."""
    if of_mask and of_mask.source_uids and of_mask.pairing != sidecar.pairing:
        raise InputError(
            f"{source}: the sidecars show that the mask was made for another sweep's frames, or for these in "
            "another order; give its DICOM source instead"
        )
    was_sorted = sidecar.frame_order and sidecar.frame_order != sorted(sidecar.frame_order)
    if (given.angles_deg and was_sorted) or given.angle_tag not in (None, sidecar.angle_tag):
        raise InputError(f"{source}: has its angles in its sidecar; to change them, give its DICOM source instead")


def _yielding_to(profile: GeometrySettings, sidecar: GeometrySettings) -> GeometrySettings:
    """Without what an earlier profile put in it, positions that followed from that profile included."""
    keys = list(sidecar.from_profile or ())
    now = {"geometry": profile.kind, "angle_tag": profile.angle_tag}
    if any(key in keys and value not in (None, getattr(sidecar, key)) for key, value in now.items()):
        keys += ["angles_deg", "slice_positions_mm"]
    return sidecar.model_copy(update=dict.fromkeys(keys))


def _layers(
    options: GeometryOptions,
    table: GeometrySettings | None = None,
    sidecar: GeometrySettings | None = None,
    of_mask: GeometrySettings | None = None,
) -> dict[str, GeometrySettings]:
    if options.profile:
        sidecar, of_mask = (each and _yielding_to(options.profile, each) for each in (sidecar, of_mask))
    layers = {OPTION: options.settings, SPACING_TABLE: table, SIDECAR: sidecar, MASK_SIDECAR: of_mask}
    return {source: settings for source, settings in (layers | {PROFILE: options.profile}).items() if settings}


def _sidecar(source: ScanSource) -> GeometrySettings | None:
    settings = read_settings(source.sidecar) if source.sidecar else None
    if settings and settings.angles_deg and source.shares_sidecar:
        raise InputError(f"{source.sidecar}: gives the angles of one sweep, but several lie together; separate them")
    return settings


def _from_stored(stored: StoredImage, name: str, stated: dict[str, GeometrySettings], source: object) -> Scan:
    if stored.pixels.ndim != 3:
        raise InputError(f"{source}: is a segmentation, not a scan")
    geometry, order = resolve_geometry(stated, stored.evidence, stored.pixels.shape, source)
    frames = to_uint8(stored.pixels, source)
    storage = replace(stored.storage, frame_order=order)
    return Scan(frames if order is None else frames[order], geometry, name, storage, stored.synthetic)


def _from_dicom(source: ScanSource, stated: dict[str, GeometrySettings]) -> Scan:
    first = source.files[0].header
    if not source.is_ultrasound:
        raise InputError(f"{source}: is a {source.modality} series, not ultrasound")
    shape = (sum(file.frame_count for file in source.files), first.Rows, first.Columns)
    refuse_oversized(source, shape, first.BitsAllocated / 8)
    uids = source.instance_uids
    stated = {layer: for_source(settings, uids, source) for layer, settings in stated.items()}
    geometry, order = resolve_geometry(stated, gather_evidence(source.files), shape, source)
    instances = tuple(uids if order is None else (uids[index] for index in order))
    storage = Storage("dicom", header=first, frame_order=order, instances=instances)
    synthetic = PHANTOM_MARK in str(first.get("ImageComments", ""))
    return Scan(decode_series(source.files, order), geometry, source.name, storage, synthetic)
