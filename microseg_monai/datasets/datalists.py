"""A list of cases: MONAI's JSON, or a table with the same keys as its columns."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError, reading
from microseg_monai.datasets.cases import Case
from microseg_monai.io.name_columns import PATIENT_TITLE
from microseg_monai.io.options import parse_spacing
from microseg_monai.io.tables import read_records

logger = logging.getLogger(__name__)

_COLUMNS = {"image", "label", "non_expert", "patient", "spacing", "fold", "split", "sidecar"}
# Other names of those. A patient or a split that went unnoticed would put test cases into training.
_SYNONYMS = {
    "patient": PATIENT_TITLE,
    "split": r"(sub)?set|part(ition)?",
    "spacing": r"(pixel[ _]?)?spacing[ _]*\(?(mm)?\)?",
    "label": r"mask",
}
PARTS = {
    "train": ("training", "train"),
    "validation": ("validation", "val", "valid"),
    "test": ("test", "testing"),
}


def read_datalist(path: Path, root: Path | None = None) -> dict[str, list[Case]]:
    """The cases of `train`, `validation` and `test`. Paths are relative to `root`, by default the list's folder."""
    with reading(path, "a datalist"):
        sections = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else _table(path)
        sections = _lower_keys({"training": sections} if isinstance(sections, list) else sections)
        cases: dict[str, list[Case]] = {part: [] for part in PARTS}
        for name in (name for names in PARTS.values() for name in names):
            # Decathlon lists its unlabelled test scans as bare paths.
            for entry in (_known_keys(entry) for entry in sections.get(name, []) if isinstance(entry, dict) and entry):
                section, part = _part(name, path), _part(str(entry.pop("split", name)), path)
                if section not in ("train", part):
                    raise InputError(f"{path}: {entry.get('image')} is listed under {name}, but its split is {part}")
                if part == "train" and any(str(entry.get("fold")).lower() in names for names in PARTS.values()):
                    raise InputError(f"{path}: has the fold {entry['fold']!r}; name parts in `split` instead")
                cases[part].append(_case(entry, path, root or path.parent))
    return cases if any(case.get("label") for case in cases["test"]) else cases | {"test": []}


def _part(split: str, place: object) -> str:
    if not (part := next((part for part, names in PARTS.items() if split.lower() in names), None)):
        raise InputError(f"{place}: the split must be train, validation or test, not {split!r}")
    return part


def _lower_keys(content: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in content.items() if value not in (None, "")}


def _known_keys(entry: dict[str, Any]) -> dict[str, Any]:
    entry = _lower_keys(entry)
    for known, pattern in _SYNONYMS.items():
        if known not in entry and (key := next((key for key in entry if re.fullmatch(pattern, key)), None)):
            entry[known] = entry.pop(key)
    return entry


def _table(path: Path) -> list[dict[str, str]]:
    records = [(row, _known_keys(record)) for row, record in read_records(path, "image")]
    if unused := sorted({key for _, record in records for key in record} - _COLUMNS):
        logger.warning("%s: these columns are not used: %s", path, ", ".join(unused))
    filled = {key for _, record in records for key in record}
    for row, record in records:
        if "split" in filled:
            _part(record.get("split", ""), f"{path}, line {row.line}")
        if "patient" in filled and "patient" not in record:
            raise row.error("has no patient, though other rows have; fill merged cells in every row")
    return [record for _, record in records]


def _case(entry: dict[str, Any], path: Path, root: Path) -> Case:
    if "image" not in entry:
        raise InputError(f"{path}: an entry has no `image`: {entry}")
    for key in ("image", "label"):
        if isinstance(entry.get(key), list):
            (entry[key],) = entry[key]
    for key in entry.keys() & {"image", "label", "non_expert", "sidecar"}:
        names = entry[key]
        entry[key] = [_find(root, name) for name in names] if isinstance(names, list) else _find(root, names)
    if "spacing" in entry:
        try:
            entry["spacing"] = parse_spacing(entry["spacing"])
        except InputError as error:
            raise InputError(f"{path}: the spacing of {entry['image']} is not in mm: {entry['spacing']!r}") from error
    return entry


def _find(root: Path, name: str) -> str:
    """Windows takes either slash and any letter case."""
    return str(_in_any_case(root / name.strip().replace("\\", "/")))


def _in_any_case(path: Path) -> Path:
    if path.exists() or path == path.parent:
        return path
    folder = _in_any_case(path.parent)
    alike = [each for each in folder.glob("*") if each.name.casefold() == path.name.casefold()]
    return alike[0] if len(alike) == 1 else folder / path.name
