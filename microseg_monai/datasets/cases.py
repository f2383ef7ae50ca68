"""One labelled case: as a datalist entry, and read into memory."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import file_sha256, short_hash
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.core.threads import parallel_map
from microseg_monai.io.formats import pixel_files, stem
from microseg_monai.io.mask_origin import scan_of_mask
from microseg_monai.io.masks import read_mask
from microseg_monai.io.options import GeometryOptions, parse_spacing
from microseg_monai.io.resolve import PROFILE
from microseg_monai.io.sidecars import FOLDER_SIDECAR, read_settings, sidecar_of

# A MONAI datalist entry: `image`, `label`, and optionally `non_expert` (one path or several), `patient`,
# `spacing`, `fold`, `sidecar`, `fingerprint` and `public`. Hosts hand us these, so they stay plain dictionaries.
Case: TypeAlias = Mapping[str, Any]

# The authors' 0.033586 mm times the 1372 columns of a full-width frame.
_PUBLIC_STRIP_MM = 46.08


@dataclass(frozen=True)
class LabelledScan:
    scan: Scan
    truth: Mask
    other_readers: list[Mask]


def case_name(case: Case) -> str:
    return stem(Path(case["image"]).name)


def other_readers(case: Case) -> list[Path]:
    paths = case.get("non_expert") or []
    return list(map(Path, [paths] if isinstance(paths, str | Path) else paths))


def digest_of(cases: Sequence[Case], with_spacing: bool = False) -> str:
    """Changes with the content of any file that the cases name, and not with where they lie."""

    def content(path: Path) -> list[str]:
        files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path, sidecar_of(path), *pixel_files(path)]
        return [_file_content(file) for file in files if file.is_file()]

    def describe(case: Case) -> object:
        paths = [*(Path(case[key]) for key in ("image", "label", "sidecar") if case.get(key)), *other_readers(case)]
        spacing = case.get("spacing") if with_spacing else None
        return case_name(case), case.get("patient"), spacing, case.get("fold"), list(map(content, paths))

    return short_hash(json.dumps(parallel_map(describe, cases)), 32)


def _file_content(path: Path) -> str:
    if path.name.endswith(FOLDER_SIDECAR):
        with suppress(InputError):  # reading the case will say why
            return short_hash(repr(read_settings(path)), 32)  # with the angles of a CSV that it names
    return file_sha256(path)


def load_case(case: Case, options: GeometryOptions, label: int | str | None = None) -> LabelledScan:
    if case.get("problem"):
        raise InputError(case["problem"])
    if not case.get("label"):
        raise InputError(f"{case['image']}: has no mask")
    _, scan = scan_of_mask(case["image"], Path(case["label"]), options, case.get("sidecar"))
    scan = _with_dataset_spacing(scan, case)
    if case.get("fingerprint") and case["fingerprint"] != scan.fingerprint():
        raise InputError(f"{case['image']}: has changed since {case['label']} was drawn on it")
    truth = read_mask(Path(case["label"]), scan, label, trust_order=bool(case.get("public")))
    return LabelledScan(scan, truth, [read_other_mask(path, case, scan, label) for path in other_readers(case)])


def read_other_mask(path: Path, case: Case, scan: Scan, label: int | str | None) -> Mask:
    """A second reader's or a model's. `label` describes the truth, and these often hold the gland alone."""
    return read_mask(path, scan, label, trust_order=bool(case.get("public")), or_binary=True)


def _with_dataset_spacing(scan: Scan, case: Case) -> Scan:
    if scan.spacing and scan.geometry.sources.get("spacing_mm") != PROFILE:
        return scan
    if spacing := case.get("spacing"):
        spacing, source = parse_spacing(spacing), "the dataset's spacing table"
    elif case.get("public"):
        step = _PUBLIC_STRIP_MM / (scan.tissue.right - scan.tissue.left)
        spacing, source = (step, step), f"inferred from an imaged width of {_PUBLIC_STRIP_MM} mm"
    else:
        return scan
    sources = scan.geometry.sources | {"spacing_mm": source}
    return replace(scan, geometry=replace(scan.geometry, spacing=spacing, sources=sources))
