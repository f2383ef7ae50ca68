"""The tables that users bring: angles per frame, and spacing or PSA per case."""

import re
from pathlib import Path

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import Location
from microseg_monai.core.geometry import Spacing
from microseg_monai.io.per_case import PerCase, per_case
from microseg_monai.io.tables import Row, Table, read_table

_SPACING_TITLE = r"spacing|pixel|resolution|(row|col(umn)?)[ _]*\(?mm"


def read_spacing_table(path: Path) -> PerCase[Spacing]:
    table = read_table(path, _SPACING_TITLE)
    columns = table.columns(_SPACING_TITLE)
    rows = [index for index in columns if index in table.columns(r"row|(\b|_)y(\b|_)")]
    across = [index for index in columns if index in table.columns(r"col|(\b|_)x(\b|_)")]
    if len(rows) != 1 or len(across) != 1:
        for_both_axes = [] if rows or across else columns
        rows = across = [_only_column(table, for_both_axes, "spacing_mm (or row_mm and column_mm)")]
    if any(index in table.columns(r"(\b|_)(cm|[uµμ]m)\b|micro") for index in rows + across):
        raise InputError(f"{path}: spacing must be in millimetres, but the header says {table.header[rows[0]]!r}")

    def spacing(row: Row) -> Spacing:
        steps = row.number(rows[0]), row.number(across[0])
        if not all(0 < step <= 10 for step in steps):
            raise row.error(f"{row.text(rows[0])} is not a pixel's size in millimetres")
        return steps

    return per_case(table, rows + across, spacing)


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

    return per_case(table, [column], psa)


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
    titled = table.columns("frame|index|instance") + table.columns(r"^slice.?(no\.?|number)?$")
    if numbering := [index for index in titled if index not in columns]:
        numbers = [row.number(numbering[0]) for row in rows]
        if len(set(numbers)) < len(numbers):
            raise InputError(f"{path}: a frame is listed twice")
        rows = sorted(rows, key=lambda row: row.number(numbering[0]))
    elif any(_numbers_rows_out_of_order(rows, index) for index in range(len(table.header)) if index not in columns):
        raise InputError(f"{path}: has a column that numbers the rows in another order; head it `frame`, or remove it")
    return [row.number(columns[0] if columns else 0) for row in rows]


def _numbers_rows_out_of_order(rows: list[Row], column: int) -> bool:
    numbers = [int(row.text(column)) for row in rows if row.text(column).isdecimal()]
    return numbers != sorted(numbers) and any(sorted(numbers) == [*range(start, start + len(rows))] for start in (0, 1))


def _only_column(table: Table, candidates: list[int], title: str) -> int:
    if len(candidates) == 1:
        return candidates[0]
    if not table.header and not any(any(row.cells[2:]) for row in table.rows):
        return 1
    raise InputError(f"{table.rows[0].path}: needs a column of case names, and exactly one headed {title}")
