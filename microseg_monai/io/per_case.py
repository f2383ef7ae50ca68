"""A table with one value per case, and which of its rows belong to a scan."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import Location
from microseg_monai.io.formats import stem
from microseg_monai.io.tables import Row, Table

if TYPE_CHECKING:
    from microseg_monai.io.search import ScanSource

Value = TypeVar("Value")

_PATIENT_TITLE = r"patient.?id|mrn"
# Whole titles, the surest first: `pathology` is no path, and `scan_no` names no scan.
_SCAN_TITLES = (
    r"^case.?(name|id)?$",
    r"^((file|folder|image|scan|source).?(name|path|id)|file|folder|path|series.?(instance.?)?uid)$",
)
_OTHER_TITLES = (
    r"^(image|scan|source|series|name|mrn|(patient|subject).?(name|id|no|number)?)$",
    r"[ _](name|id)$",
    "^id$",
)


def case_key(name: str) -> str:
    """Names match whatever their folder, suffix and letter case. An ID such as 2024/0042 is not a path."""
    name = name.strip()
    if stem(name) != name or re.match(r"[/\\~.]|[A-Za-z]:", name):
        name = stem(re.split(r"[/\\]", name.rstrip("/\\"))[-1])
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class _Entry(Generic[Value]):
    """`name` is a path only if the row names, with its folder, something that exists."""

    name: str | Path
    patient: str
    value: Value


@dataclass(frozen=True)
class PerCase(Generic[Value]):
    """`names_scans` if a row's name is one scan's, and not just a serial number or the patient's."""

    path: Location
    entries: list[_Entry[Value]]
    lists_patient_ids: bool
    names_scans: bool

    def get(self, names: Iterable[str | Path], patient_id: str = "") -> Value | None:
        """The value under any of a case's names."""
        found = self._entries_of(names, patient_id)
        if len({entry.value for entry in found}) > 1:
            listed = " and ".join(str(entry.name or entry.patient) for entry in found)
            raise InputError(f"{self.path}: rows {listed} fit one case, with different values")
        return found[0].value if found else None

    def refuse_shared_rows(self, sources: Iterable["ScanSource"]) -> None:
        """A row may serve several scans only if their tags say that they are one patient's."""
        users: dict[_Entry[Value], ScanSource] = {}
        for source in sources:
            for entry in self._entries_of(source.aliases, source.patient_id):
                other = users.setdefault(entry, source)
                if other is not source and not (source.patient_id and source.patient_id == other.patient_id):
                    raise InputError(
                        f"{self.path}: the row {str(entry.name)!r} fits both {other} and {source}; "
                        "name them by PatientID, or by their paths from the table's folder"
                    )

    def _entries_of(self, names: Iterable[str | Path], patient_id: str) -> list[_Entry[Value]]:
        """A patient ID outranks a name, because folders are often just numbered."""
        keys = {name.resolve() if isinstance(name, Path) else case_key(name) for name in names}
        named = [entry for entry in self.entries if entry.name in keys]
        if not (patient_id and self.lists_patient_ids):
            return named
        patient = case_key(patient_id)
        fitting = [entry for entry in named if entry.patient in (patient, "")]
        if self.names_scans and named and not fitting:
            raise InputError(
                f"{self.path}: the row {str(named[0].name)!r} names a scan whose PatientID is not the row's. "
                "Correct it or, if the scans are pseudonymised, remove that column."
            )
        own = [entry for entry in self.entries if entry.patient == patient and not (self.names_scans and entry.name)]
        return [entry for entry in fitting if entry.patient] or own or fitting


def per_case(table: Table, value_columns: Sequence[int], read: Callable[[Row], Value]) -> PerCase[Value]:
    others = [index for index, title in enumerate(table.header) if title and index not in value_columns]
    titled = [index for title in (*_SCAN_TITLES, *_OTHER_TITLES) for index in table.columns(title) if index in others]
    if len(others) > 1 and not titled:
        raise InputError(f"{table.rows[0].path}: has several columns that could name the cases; head one `case`")
    name_column = (titled or others or [0])[0]
    names_scans = name_column in table.columns("|".join([*_SCAN_TITLES, "^(image|scan|source|series)$"]))
    patient_column = next(iter(table.columns(_PATIENT_TITLE)), None)
    values: dict[tuple[str | Path, str], Value] = {}
    for row in table.rows:
        if any(row.text(column) for column in value_columns):
            name, value = row.text(name_column), read(row)
            patient = "" if patient_column is None else row.text(patient_column)
            if not (name or patient) or name_column in value_columns:
                raise row.error("has no case name")
            if values.setdefault((_name_key(name, row.path), case_key(patient)), value) != value:
                raise row.error(f"{name or patient} is listed twice, with different values")
    entries = [_Entry(*key, value) for key, value in values.items()]
    return PerCase(table.rows[0].path, entries, patient_column is not None, names_scans)


def _name_key(name: str, table: Location) -> str | Path:
    name = name.replace("\\", "/") if stem(name) != name else name
    path = Path(str(table)).parent / name
    return path.resolve() if "/" in name and path.exists() else case_key(name)
