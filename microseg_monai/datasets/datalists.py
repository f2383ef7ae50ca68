"""A list of cases: MONAI's JSON, or a table with the same keys as its columns."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError, reading
from microseg_monai.datasets.cases import Case
from microseg_monai.io.options import parse_spacing
from microseg_monai.io.tables import read_records

logger = logging.getLogger(__name__)

_COLUMNS = {"image", "label", "non_expert", "patient", "spacing", "fold", "split"}
# Other names of those. A patient or a split that went unnoticed would put test cases into training.
_SYNONYMS = {
    "patient": r"(patient|subject)[ _-]?(id|no|number)|subject|mrn",
    "split": r"(sub)?set|part(ition)?",
    "spacing": r"(pixel[ _]?)?spacing[ _]*\(?(mm)?\)?",
    "label": r"mask",
}
_PARTS = {
    "train": ("training", "train"),
    "validation": ("validation", "val"),
    "test": ("test", "testing"),
}


def read_datalist(path: Path, root: Path | None = None) -> dict[str, list[Case]]:
    """The cases of `train`, `validation` and `test`. Paths are relative to `root`, by default the list's folder."""
    with reading(path, "a datalist"):
        sections = _table(path) if path.suffix.lower() in (".csv", ".tsv") else json.loads(path.read_bytes())
        sections = _lower_keys({"training": sections} if isinstance(sections, list) else sections)
        parts = {
            # Decathlon lists its unlabelled test scans as bare paths.
            part: [entry for name in names for entry in sections.get(name, []) if isinstance(entry, dict) and entry]
            for part, names in _PARTS.items()
        }
        cases = {part: [_case(entry, path, root or path.parent) for entry in parts[part]] for part in parts}
    return cases if any(case.get("label") for case in cases["test"]) else cases | {"test": []}


def _lower_keys(content: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in content.items() if value not in (None, "")}


def _known_keys(entry: dict[str, Any]) -> dict[str, Any]:
    entry = _lower_keys(entry)
    for known, pattern in _SYNONYMS.items():
        if known not in entry and (key := next((key for key in entry if re.fullmatch(pattern, key)), None)):
            entry[known] = entry.pop(key)
    return entry


def _table(path: Path) -> dict[str, list[dict[str, str]]]:
    sections: dict[str, list[dict[str, str]]] = {}
    records = [(row, _known_keys(record)) for row, record in read_records(path, "image")]
    if unused := sorted({key for _, record in records for key in record} - _COLUMNS):
        logger.warning("%s: these columns are not used: %s", path, ", ".join(unused))
    has_splits = any("split" in record for _, record in records)
    for row, record in records:
        split = record.pop("split", "" if has_splits else "training").lower()
        if not any(split in names for names in _PARTS.values()):
            raise row.error(f"the split must be train, validation or test, not {split!r}")
        sections.setdefault(split, []).append(record)
    return sections


def _case(entry: dict[str, Any], path: Path, root: Path) -> Case:
    entry = _known_keys(entry)
    if "image" not in entry:
        raise InputError(f"{path}: an entry has no `image`: {entry}")
    for key in ("image", "label"):
        if isinstance(entry.get(key), list):
            (entry[key],) = entry[key]
    for key in entry.keys() & {"image", "label", "non_expert"}:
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
