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
_NAME_TITLES = ("^case$", "file|path|image|source|series", "case|scan", "name|patient", r"\bid\b")  # the surest first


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
    path: Location
    entries: list[_Entry[Value]]
    lists_patient_ids: bool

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
        """Where the table has patient IDs they decide, because folders are often just numbered."""
        keys = {name.resolve() if isinstance(name, Path) else case_key(name) for name in names}
        if not (patient_id and self.lists_patient_ids):
            return [entry for entry in self.entries if entry.name in keys]
        patient = case_key(patient_id)
        own = [entry for entry in self.entries if entry.patient == patient]
        return [entry for entry in own if entry.name in keys] or own


def per_case(table: Table, value_columns: Sequence[int], read: Callable[[Row], Value]) -> PerCase[Value]:
    others = [index for index, title in enumerate(table.header) if title and index not in value_columns]
    named = [index for title in _NAME_TITLES for index in table.columns(title) if index not in table.columns("date")]
    name_column = ([index for index in named if index in others] or others or [0])[0]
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
    return PerCase(table.rows[0].path, entries, patient_column is not None)


def _name_key(name: str, table: Location) -> str | Path:
    name = name.replace("\\", "/") if stem(name) != name else name
    path = Path(str(table)).parent / name
    return path.resolve() if "/" in name and path.exists() else case_key(name)
