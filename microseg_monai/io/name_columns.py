"""Which columns of a user's table name its cases. Their order never matters."""

from collections.abc import Sequence
from dataclasses import dataclass

from microseg_monai.core.errors import InputError
from microseg_monai.io.formats import stem
from microseg_monai.io.tables import Table

# Whole titles: `pathology` is no path, and `scan_no` names no scan.
PATIENT_TITLE = r"(patient|subject)[ _-]?(id|no|number)?|mrn"
_FILE_TITLE = r"^(file.?(name|path)?|((folder|image|scan|source).?)?path|series.?(instance.?)?uid)$"
_SCAN_TITLE = r"^((case|folder|image|scan|source).?(name|id)?|series)$"
_OTHER_TITLE = rf"^({PATIENT_TITLE}|(patient|subject).?name)$|(^|[ _])(name|id)$"
_PATIENT_ID_TITLE = r"patient.?id|(^|[^a-z])mrn($|[^a-z])"


@dataclass(frozen=True)
class NameColumns:
    """`names_scans` if a row's name is one scan's. `patient_ids` are the columns that may hold DICOM's PatientID."""

    names: list[int]
    patient_ids: list[int]
    names_scans: bool


def name_columns(table: Table, value_columns: Sequence[int]) -> NameColumns:
    others = [index for index, title in enumerate(table.header) if title and index not in value_columns]

    def titled(pattern: str) -> list[int]:
        return [index for index in table.columns(pattern) if index in others]

    def cells(column: int) -> list[str]:
        return [row.text(column) for row in table.rows if row.text(column)]

    patient_ids = titled(_PATIENT_ID_TITLE)
    plausible = sorted({*titled(_SCAN_TITLE), *titled(_OTHER_TITLE), *patient_ids})
    with_suffixes = [index for index in plausible if any(stem(cell) != cell for cell in cells(index))]
    of_scans = titled(_FILE_TITLE) or with_suffixes or titled(_SCAN_TITLE)
    names = of_scans or plausible or others or [0]
    # A name can be looked for in every column, but a serial number would fit the scan of another row.
    numbered = [index for index in names if any(cell.isdecimal() for cell in cells(index))]
    patients = set(names) & {*titled(f"^({PATIENT_TITLE})$"), *patient_ids}
    if len(numbered) > 1 and patients:
        names = [index for index in names if index in patients or index not in numbered]
    if len(set(numbered) & set(names)) > 1 or (len(names) > 1 and not (of_scans or plausible)):
        listed = " and ".join(repr(table.header[index]) for index in names)
        raise InputError(f"{table.rows[0].path}: {listed} could each name the cases; head the right one `file`")
    return NameColumns(names, patient_ids, bool(of_scans))
