"""The tables that users bring: angles per frame, and spacing or PSA per case."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import Location
from microseg_monai.core.geometry import Spacing
from microseg_monai.io.formats import stem
from microseg_monai.io.tables import Row, Table, read_table

Value = TypeVar("Value")

_CASE_TITLE = r"case|file|name|image|scan|source|patient|series|\bid\b"
_SPACING_TITLE = r"spacing|pixel|resolution|(row|col(umn)?)[ _]*\(?mm"


def case_key(name: str) -> str:
    """Names match whatever their folder, suffix and letter case. An ID such as 2024/0042 is not a path."""
    name = name.strip()
    if stem(name) != name or re.match(r"[/\\~.]|[A-Za-z]:", name):
        name = stem(re.split(r"[/\\]", name.rstrip("/\\"))[-1])
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class PerCase(Generic[Value]):
    path: Location
    values: dict[str, Value]
    lists_patient_ids: bool

    def keys_of(self, names: Iterable[str], patient_id: str = "") -> list[str]:
        """A table of patient IDs is not matched against folders, which are often just numbered."""
        names = [patient_id] if patient_id and self.lists_patient_ids else names
        return [key for key in dict.fromkeys(map(case_key, names)) if key in self.values]

    def get(self, names: Iterable[str], patient_id: str = "") -> Value | None:
        """The value under any of a case's names."""
        found = {key: self.values[key] for key in self.keys_of(names, patient_id)}
        if len(set(found.values())) > 1:
            raise InputError(f"{self.path}: rows {' and '.join(found)} name one case, with different values")
        return next(iter(found.values()), None)


def read_spacing_table(path: Path) -> PerCase[Spacing]:
    table = read_table(path, _SPACING_TITLE)
    columns = table.columns(_SPACING_TITLE)
    rows = [index for index in columns if index in table.columns(r"row|(\b|_)y(\b|_)")]
    across = [index for index in columns if index in table.columns(r"col|(\b|_)x(\b|_)")]
    if len(rows) != 1 or len(across) != 1:
        rows = across = [_only_column(table, columns, "spacing_mm (or row_mm and column_mm)")]
    if any(index in table.columns(r"(\b|_)(cm|[uµμ]m)\b|micro") for index in rows + across):
        raise InputError(f"{path}: spacing must be in millimetres, but the header says {table.header[rows[0]]!r}")

    def spacing(row: Row) -> Spacing:
        steps = row.number(rows[0]), row.number(across[0])
        if not all(0 < step <= 10 for step in steps):
            raise row.error(f"{row.text(rows[0])} is not a pixel's size in millimetres")
        return steps

    return _per_case(table, rows + across, spacing)


def read_psa_table(path: Path) -> PerCase[float]:
    table = read_table(path, "psa")
    others = table.columns(r"densit|psad|date|free")
    column = _only_column(table, [index for index in table.columns("psa") if index not in others], "psa")

    def psa(row: Row) -> float:
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", row.text(column)):
            raise row.error(f"the comma in {row.text(column)} could mark thousands or decimals; use a point")
        if row.number(column) < 0:
            raise row.error("PSA cannot be negative")
        return row.number(column)

    return _per_case(table, [column], psa)


def read_angles(path: Location) -> list[float]:
    """One angle per row, in the frames' stored order or with a `frame` column."""
    table = read_table(path, "angle|deg")
    first = table.rows[0]
    if not table.header and len(table.rows) == 1:
        return [first.number(index) for index, cell in enumerate(first.cells) if cell]
    if table.columns(r"(\b|_)rad"):
        raise InputError(f"{path}: angles must be in degrees, not radians")
    columns = table.columns("angle|deg")
    if len(columns) != 1 and (table.header or any(any(row.cells[1:]) for row in table.rows)):
        raise InputError(f"{path}: has another header, several columns or decimal commas; head one column `angle`")
    rows = table.rows
    if numbering := [index for index in table.columns("frame|index|instance") if index not in columns]:
        numbers = [row.number(numbering[0]) for row in rows]
        if len(set(numbers)) < len(numbers):
            raise InputError(f"{path}: a frame is listed twice")
        rows = sorted(rows, key=lambda row: row.number(numbering[0]))
    return [row.number(columns[0] if columns else 0) for row in rows]


def _only_column(table: Table, candidates: list[int], title: str) -> int:
    if len(candidates) == 1:
        return candidates[0]
    if not table.header and not any(any(row.cells[2:]) for row in table.rows):
        return 1
    raise InputError(f"{table.rows[0].path}: needs a column of case names, and exactly one headed {title}")


def _per_case(table: Table, value_columns: list[int], read: Callable[[Row], Value]) -> PerCase[Value]:
    others = [index for index, title in enumerate(table.header) if title and index not in value_columns]
    named = [index for index in table.columns("^case$") + table.columns(_CASE_TITLE) if index in others]
    name_column = (named or others or [0])[0]
    values: dict[str, Value] = {}
    for row in table.rows:
        if any(row.text(column) for column in value_columns):
            name, value = row.text(name_column), read(row)
            if not name or name_column in value_columns:
                raise row.error("has no case name")
            if values.setdefault(case_key(name), value) != value:
                raise row.error(f"{name} is listed twice, with different values")
    return PerCase(table.rows[0].path, values, name_column in table.columns("patient.?id|mrn"))
