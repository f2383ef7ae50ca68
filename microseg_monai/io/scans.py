"""Reading scans of every format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import PHANTOM_MARK, Scan, Storage
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.dicom.evidence import gather_evidence
from microseg_monai.io.dicom.pixels import decode_series
from microseg_monai.io.formats import read_image
from microseg_monai.io.intensity import to_uint8
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.resolve import OPTION, PROFILE, SIDECAR, resolve_geometry
from microseg_monai.io.search import Found, ScanSource, search
from microseg_monai.io.sidecars import FOLDER_SIDECAR, for_source, read_settings, sidecar_of
from microseg_monai.io.stored import StoredImage

ScanLike: TypeAlias = Scan | ScanSource | PathLike | np.ndarray

_OTHER_MODALITIES = {"CT", "MR", "PT", "NM", "CR", "DX", "MG", "XA", "RF"}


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


def only_scan(*paths: PathLike) -> ScanSource:
    found = find_all(paths)
    if problems := [scan.problem for scan in found.scans if scan.problem]:
        raise InputError("\n".join(problems))
    if len(found.scans) > 1:
        raise InputError(f"{paths[0]}: holds {len(found.scans)} scans; give one (`find_scans` lists them)")
    return found.scans[0]


def load_scan(source: ScanLike, options: GeometryOptions, sidecar: GeometrySettings | None = None) -> Scan:
    """`sidecar` stands in for the scan's own, if it has none."""
    if isinstance(source, Scan):
        return source
    if isinstance(source, np.ndarray):
        if source.ndim not in (2, 3) or min(source.shape[-2:]) <= 4 or not source.size:
            raise InputError(f"an array must be grey (frames, rows, columns) or one frame, not {source.shape}")
        stored = StoredImage(source.reshape(-1, *source.shape[-2:]), Storage())
        return _from_stored(stored, "scan", _stated(options, None, []), "the array")
    if not isinstance(source, ScanSource):
        source = only_scan(source)
    if source.problem:
        raise InputError(source.problem)
    stated = _stated(options, _sidecar(source) or sidecar, source.aliases)
    if source.files:
        return _from_dicom(source, stated)
    return _from_stored(read_image(source.path), source.name, stated, source.path)


def _stated(
    options: GeometryOptions, sidecar: GeometrySettings | None, names: list[str]
) -> dict[str, GeometrySettings]:
    table = options.from_table(names)
    layers = {OPTION: options.settings, "spacing table": table, SIDECAR: sidecar, PROFILE: options.profile}
    return {source: settings for source, settings in layers.items() if settings}


def _sidecar(source: ScanSource) -> GeometrySettings | None:
    path = source.path.absolute()
    shared = (path if path.is_dir() else path.parent) / FOLDER_SIDECAR
    candidates: list[Path] = [sidecar_of(path)] if path.is_file() else []
    if source.files and path.suffix.lower() != ".zip":
        candidates.append(shared)
    if not (found := next((candidate for candidate in candidates if candidate.is_file()), None)):
        return None
    settings = read_settings(found)
    if settings.angles_deg and source.has_siblings and (found == shared or path.suffix.lower() == ".zip"):
        raise InputError(f"{found}: gives the angles of one sweep, but several lie together; separate them")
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
    if first.get("Modality") in _OTHER_MODALITIES:
        raise InputError(f"{source}: is a {first.Modality} series, not ultrasound")
    uids = [str(file.header.get("SOPInstanceUID", "")) for file in source.files for _ in range(file.frame_count)]
    shape = (len(uids), first.Rows, first.Columns)
    if SIDECAR in stated:
        stated[SIDECAR] = for_source(stated[SIDECAR], uids, source)
    geometry, order = resolve_geometry(stated, gather_evidence(source.files), shape, source)
    instances = tuple(uids if order is None else (uids[index] for index in order))
    storage = Storage("dicom", header=first, frame_order=order, instances=instances)
    synthetic = PHANTOM_MARK in str(first.get("ImageComments", ""))
    return Scan(decode_series(source.files, order), geometry, source.name, storage, synthetic)
