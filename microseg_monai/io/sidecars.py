"""Sidecars and site profiles: `GeometrySettings` in a JSON or YAML file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import Location, atomic
from microseg_monai.core.geometry import DEFAULT
from microseg_monai.core.scan import Scan
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.case_tables import read_angles
from microseg_monai.io.formats import stem
from microseg_monai.io.resolve import OPTION, PROFILE, SPACING_TABLE, TAG_PREFIX

FOLDER_SIDECAR = "geometry.json"


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{stem(path.name)}.geometry.json")


def read_settings(path: Location) -> GeometrySettings:
    """`angles_deg` may name a CSV file, relative to this one."""
    with reading(path, "geometry settings"):
        text = path.read_text(encoding="utf-8-sig")
        values = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    if isinstance(values, dict) and isinstance(values.get("angles_deg"), str):
        values["angles_deg"] = read_angles(path.parent / values["angles_deg"])
    return GeometrySettings.parse(values, path)


def write_sidecar(image: Path, scan: Scan, in_stored_order: bool = False, only_given: bool = False) -> None:
    """Describe `image`, whose frames are those of `scan`. Defaults are left out, so a profile still applies.

    Args:
        only_given: leave out what the scan states itself too, so that it can still be corrected there.
    """
    geometry, order = scan.geometry, scan.storage.frame_order
    positions = geometry.positions
    if in_stored_order and order is not None and positions is not None:
        positions = positions[order.argsort()]
    listed = None if positions is None else positions.tolist()
    values = {
        "geometry": geometry.kind,
        "spacing_mm": geometry.spacing,
        "slice_positions_mm" if geometry.kind == "stack" else "angles_deg": listed,
        "probe_radius_mm": geometry.probe_radius_mm,
        "probe_side": geometry.probe_side,
        "tissue_box": geometry.tissue_box,
        "positive_angles_towards": geometry.positive_angles_towards,
        "columns_towards": geometry.columns_towards,
    }
    if "angle_tag" in geometry.sources:
        values["angle_tag"] = geometry.sources["angles_deg"].removeprefix(TAG_PREFIX)
    sources = {name: geometry.sources.get(name, DEFAULT) for name in values}
    known: dict[str, Any] = {
        name: values[name]
        for name, source in sources.items()
        if (source in (OPTION, SPACING_TABLE, PROFILE) if only_given else source != DEFAULT)
    }
    known["from_profile"] = [name for name in known if sources[name] == PROFILE] or None
    if scan.storage.instances:
        known["source_uids"] = list(scan.storage.instances)
        known["frame_order"] = scan.stored_indices.tolist()
    write_settings(sidecar_of(image), GeometrySettings.parse(known | {"format_version": 1}, scan.name))


def write_settings(path: Path, settings: GeometrySettings, durable: bool = False) -> None:
    with atomic(path, durable) as partial:
        partial.write_text(settings.model_dump_json(indent=2, exclude_none=True) + "\n", encoding="utf-8")


def written_index(sidecar: GeometrySettings, stored_uids: list[str], subject: object) -> np.ndarray:
    """For each stored frame of a DICOM scan, its index in the file that `sidecar` describes."""
    uids = sidecar.source_uids or []
    if sorted(uids) != sorted(stored_uids):
        raise InputError(f"{subject}: the sidecar shows that the mask was made for another sweep's frames")
    # Frames pair by UID and, within a cine, by their stored order.
    written = np.lexsort((sidecar.frame_order or range(len(uids)), uids))
    return written[np.argsort(stored_uids, kind="stable").argsort()]


def for_source(sidecar: GeometrySettings, stored_uids: list[str], subject: object) -> GeometrySettings:
    """A result's sidecar lists positions as its frames were written; put them back in stored order."""
    if sidecar.source_uids is None:
        return sidecar
    return _reordered(sidecar, written_index(sidecar, stored_uids, subject))


def in_order_of(pairing: GeometrySettings, sidecar: GeometrySettings, subject: object) -> GeometrySettings:
    """`sidecar`, as it would describe a file with the same frames in the order of `pairing`."""
    uids = pairing.source_uids or []
    order = np.array(pairing.frame_order or range(len(uids)))
    index = written_index(sidecar, [uids[place] for place in order.argsort()], subject)[order]
    return _reordered(sidecar, index).model_copy(update={"source_uids": uids, "frame_order": pairing.frame_order})


def _reordered(sidecar: GeometrySettings, index: np.ndarray) -> GeometrySettings:
    lists = {name: getattr(sidecar, name) for name in ("angles_deg", "slice_positions_mm")}
    fitting = {name: values for name, values in lists.items() if values and len(values) == len(index)}
    return sidecar.model_copy(update={name: np.take(values, index).tolist() for name, values in fitting.items()})
