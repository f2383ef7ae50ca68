"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import Location, atomic

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    path: Location
    line: int
    cells: list[str]

    def text(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def is_number(self, column: int) -> bool:
        return bool(_NUMBER.fullmatch(self.text(column).replace("−", "-")))

    def number(self, column: int) -> float:
        if not self.is_number(column):
            raise self.error(f"{self.text(column)!r} is not a plain number")
        return float(self.text(column).replace("−", "-").replace(",", "."))

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")


@dataclass(frozen=True)
class Table:
    """`header` is in lower case, and empty if the file has none."""

    header: list[str]
    rows: list[Row]

    def columns(self, pattern: str) -> list[int]:
        return [index for index, title in enumerate(self.header) if re.search(pattern, title)]


def _read_rows(path: Location, value_title: str) -> list[Row]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: is a workbook; save its sheet as CSV UTF-8")
    with reading(path, "a CSV file in UTF-8"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        lines = ["" if re.match(r"sep=.$|#(\s|[^,;\t]*$)", line) else line for line in lines]
        delimiter = _delimiter(lines, value_title)
        parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [Row(path, parsed.line_num, [cell.strip() for cell in cells]) for cells in parsed]
    return [row for row in rows if any(row.cells)]


def read_records(path: Location, title: str) -> list[tuple[Row, dict[str, str]]]:
    """A table of text, whose header is the first row with a cell `title`: each row's filled cells, by column."""
    rows = _read_rows(path, title)
    if not (header := next((row for row in rows if title in map(str.lower, row.cells)), None)):
        raise InputError(f"{path}: has no column headed {title}")
    keys = [re.sub(r"[ -]", "_", cell.lower()) for cell in header.cells]
    return [
        (row, {k: cell for k, cell in zip(keys, row.cells, strict=False) if k and cell}) for row in _body(rows, header)
    ]


def _body(rows: list[Row], header: Row) -> list[Row]:
    body = [row for row in rows if row.line > header.line and row.cells != header.cells]
    for row in body:
        if any(row.cells[len(header.cells) :]):
            raise row.error("has more cells than the header; put quotes around a value that has a comma")
    return body


def read_table(path: Location, value_title: str) -> Table:
    """The header is the last row above the numbers with a cell that matches `value_title`."""
    rows = _read_rows(path, value_title)
    numeric = [index for index, row in enumerate(rows) if any(map(row.is_number, range(len(row.cells))))]
    if not numeric:
        raise InputError(f"{path}: holds no numbers")
    above = range(numeric[0])
    titled = [index for index in above if re.search(value_title, " ".join(rows[index].cells).lower())]
    if not above:
        return Table([], rows)
    # A title line may mention the value too; the header is at least as wide.
    header = rows[max(titled or above, key=lambda index: (sum(map(bool, rows[index].cells)), index))]
    return Table([cell.lower() for cell in header.cells], _body(rows, header))


def _delimiter(lines: Sequence[str], value_title: str) -> str:
    filled = [line for line in lines if line.strip()]
    for delimiter in ";\t|":
        if sum(delimiter in line for line in filled) > len(filled) / 2:
            return delimiter
    # Under a header without commas there is one column, so its commas are decimal ones.
    titles = [line for line in filled if re.search(value_title, line.lower())]
    lone = titles and "," not in titles[-1] and _NUMBER.fullmatch(filled[-1].strip(' "'))
    return ";" if lone else ","


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    records = list(rows)
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, columns or list(dict.fromkeys(key for row in records for key in row)))
        writer.writeheader()
        writer.writerows({key: inert(value) for key, value in row.items()} for row in records)


def inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
