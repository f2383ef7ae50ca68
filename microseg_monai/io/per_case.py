"""A table with one value per case, and which of its rows belong to a scan."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import Location
from microseg_monai.io.formats import stem, without_case_suffix
from microseg_monai.io.name_columns import NameColumns, name_columns
from microseg_monai.io.tables import Row, Table

if TYPE_CHECKING:
    from microseg_monai.io.source import ScanSource

Value = TypeVar("Value")

_REMEDY = "name them by PatientID, or by their paths from the table's folder"
_NUMBERED_FOLDER = re.compile(r"(?:patient|subject|sub|case|pat|pt|p)?[ _-]?(\d+)", re.IGNORECASE)
_YEAR_OR_DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d)?")


def case_key(name: str) -> str:
    """Names match whatever their folder, suffix and letter case. An ID such as 2024/0042 is not a path."""
    name = name.strip()
    if stem(name) != name or re.match(r"[/\\~.]|[A-Za-z]:", name):
        name = stem(re.split(r"[/\\]", name.rstrip("/\\"))[-1])
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class _Entry(Generic[Value]):
    """A name is a path only if the row names, with its folder, something that exists."""

    names: tuple[str | Path, ...]
    patients: tuple[str, ...]
    value: Value

    def __str__(self) -> str:
        return repr(" ".join(map(str, self.names or self.patients)))


@dataclass(frozen=True)
class PerCase(Generic[Value]):
    path: Location
    entries: list[_Entry[Value]]
    columns: NameColumns
    titles: list[str]

    def get(self, names: Iterable[str | Path], patient_id: str = "") -> Value | None:
        """The value under any of a case's names."""
        return self._value(self._entries_of(names, patient_id))

    def of(self, source: "ScanSource") -> Value | None:
        return self._value(self._entries_of_scan(source))

    @property
    def searched(self) -> str:
        """For a message about a scan that has no row."""
        return " and ".join(map(repr, self.titles)) or "its first column"

    def refuse_shared_rows(self, sources: Iterable["ScanSource"], only: "ScanSource | None" = None) -> None:
        """A row may serve several scans only if their tags say that they are one patient's.

        Args:
            only: mind no row but this scan's.
        """
        users: dict[_Entry[Value], ScanSource] = dict.fromkeys(self._entries_of_scan(only), only) if only else {}
        for source in sources:
            for entry in self._entries_of(source.aliases, source.patient_id):
                other = users.get(entry, source) if only else users.setdefault(entry, source)
                if other.identity != source.identity and not source.patient_id == other.patient_id != "":
                    raise InputError(f"{self.path}: the row {entry} fits both {other} and {source}; {_REMEDY}")
            if not only:
                self._refuse_numbered_folders(source)

    @cached_property
    def _rows_of(self) -> dict[object, list[int]]:
        """By name, and by a patient ID in a tuple."""
        rows: dict[object, list[int]] = defaultdict(list)
        for row, entry in enumerate(self.entries):
            for key in (*entry.names, *zip(entry.patients)):
                rows[key].append(row)
        return rows

    def _listed(self, keys: Iterable[object]) -> list[_Entry[Value]]:
        return [self.entries[row] for row in sorted({row for key in keys for row in self._rows_of.get(key, ())})]

    def _value(self, found: Sequence[_Entry[Value]]) -> Value | None:
        if len({entry.value for entry in found}) > 1:
            raise InputError(f"{self.path}: rows {' and '.join(map(str, found))} fit one case, with different values")
        return found[0].value if found else None

    def _entries_of_scan(self, source: "ScanSource") -> list[_Entry[Value]]:
        self._refuse_numbered_folders(source)
        if source.has_namesake and (rows := self._by_file_name(source)):
            raise InputError(
                f"{self.path}: the row {rows[0]} fits both {source}, which is case {source.name}, and its namesake; "
                "name it by that case, or by its path from the table's folder"
            )
        return self._entries_of(source.aliases, source.patient_id)

    def _refuse_numbered_folders(self, source: "ScanSource") -> None:
        """In `1/2`, the table's numbers could be the patients' or the series'."""
        path = source.path.absolute()
        number = stem(path.name)
        above = {
            folder: int(found[1]) for folder in path.parents[:2] if (found := _NUMBERED_FOLDER.fullmatch(folder.name))
        }
        own = self._by_file_name(source) if above and number.isdecimal() and not self.columns.names_files else []
        if not own:
            return
        if others := [entry for entry in self._listed(case_key(folder.name) for folder in above) if entry not in own]:
            raise InputError(f"{self.path}: rows {others[0]} and {own[0]} both fit {source}; {_REMEDY}")
        for folder, its_number in above.items():
            holds_table = Path(str(self.path)).resolve().is_relative_to(folder.resolve())
            if its_number != int(number) and not holds_table and not _YEAR_OR_DATE.fullmatch(folder.name):
                raise InputError(
                    f"{self.path}: the row {own[0]} fits {source}, but {folder.name} could be the patient's number "
                    f"and {number} the series'; {_REMEDY}"
                )

    def _by_file_name(self, source: "ScanSource") -> list[_Entry[Value]]:
        """Its rows, unless a surer name than its file's or folder's finds them too."""
        plain, patient = case_key(source.path.absolute().name), source.patient_id
        surer = [name for name in source.aliases if isinstance(name, Path) or case_key(name) != plain]
        if case_key(patient) == plain or self._entries_of(surer, patient):
            return []
        return [entry for entry in self._entries_of([plain], patient) if not (patient and entry.patients)]

    def _entries_of(self, names: Iterable[str | Path], patient_id: str) -> list[_Entry[Value]]:
        """A patient ID outranks a name, because folders are often just numbered."""
        keys = {name.resolve() if isinstance(name, Path) else case_key(name) for name in names}
        unique = {key for key in keys if isinstance(key, Path) or without_case_suffix(key) in keys - {key}}
        named = [] if self.columns.doubt else self._listed(unique) or self._listed(keys)
        if not (patient_id and self.columns.patient_ids):
            if self.columns.doubt:
                raise InputError(self.columns.doubt)
            return named
        patient, names_scans = case_key(patient_id), self.columns.names_scans
        fitting = [entry for entry in named if patient in entry.patients or not entry.patients]
        if names_scans and named and not fitting:
            raise InputError(
                f"{self.path}: the row {named[0]} names a scan whose PatientID is not the row's. "
                "Correct it or, if the scans are pseudonymised, remove that column."
            )
        own = [entry for entry in self._listed([(patient,)]) if not (names_scans and entry.names)]
        if self.columns.doubt and names_scans and not own:
            raise InputError(self.columns.doubt)
        chosen = [entry for entry in fitting if entry.patients and (keys - {patient}).intersection(entry.names)]
        return chosen or [entry for entry in fitting if entry.patients] or own or fitting


def per_case(table: Table, value_columns: Sequence[int], read: Callable[[Row], Value]) -> PerCase[Value]:
    columns = name_columns(table, value_columns)
    values: dict[tuple[tuple[str | Path, ...], tuple[str, ...]], Value] = {}
    for row in table.rows:
        if any(row.text(column) for column in value_columns):
            value = read(row)
            names, patients = (list(filter(None, map(row.text, each))) for each in (columns.names, columns.patient_ids))
            if not (names or patients) or columns.names[0] in value_columns:
                raise row.error("has no case name")
            key = tuple(_name_key(name, row.path) for name in names), tuple(map(case_key, patients))
            if values.setdefault(key, value) != value:
                raise row.error(f"{(names or patients)[0]} is listed twice, with different values")
    titles = [table.header[index] for index in columns.names if table.header]
    return PerCase(table.rows[0].path, [_Entry(*key, value) for key, value in values.items()], columns, titles)


def _name_key(name: str, table: Location) -> str | Path:
    name = name.replace("\\", "/") if stem(name) != name else name
    path = Path(str(table)).parent / name
    return path.resolve() if "/" in name and path.exists() else case_key(name)
