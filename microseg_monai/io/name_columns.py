"""Which columns of a user's table name its cases. Their order never matters."""

from collections.abc import Sequence
from dataclasses import dataclass

from microseg_monai.core.errors import InputError
from microseg_monai.io.formats import stem
from microseg_monai.io.tables import Table

# Whole titles: `pathology` is no path, and `scan_no` names no scan.
PATIENT_TITLE = r"(patient|subject)[ _-]?(id|no|number)?|mrn"
_FILE_TITLE = r"^(file.?(name|path)?|((folder|image|scan|source).?)?path|series.?(instance.?)?uid)$"
_CASE_TITLE = r"^case.?(name|id)?$"
_SCAN_TITLES = (r"^(folder|image|scan).?(name|id)?$", r"^(source.?(name|id)?|series)$")
_OTHER_TITLE = r"(^|[ _])(name|id)$|^(patient|subject)name$"
_PATIENT_ID_TITLE = r"patient.?id|(^|[^a-z])mrn($|[^a-z])"


@dataclass(frozen=True)
class NameColumns:
    """Indices into a table's header.

    Attributes:
        patient_ids: those that may hold DICOM's PatientID.
        names_scans: a row's name is one scan's, and not just a serial number or the patient's.
        names_files: the names have suffixes, so none is a folder's.
        doubt: why only a PatientID can find a row.
    """

    names: list[int]
    patient_ids: list[int]
    names_scans: bool = False
    names_files: bool = False
    doubt: str = ""


def name_columns(table: Table, value_columns: Sequence[int]) -> NameColumns:
    """Bare numbers count only where nothing else could be meant: a serial or visit number fits another row's scan."""
    others = [index for index, title in enumerate(table.header) if title and index not in value_columns]
    cells = {index: [row.text(index) for row in table.rows] for index in others}
    numbered = {index for index in others if any(map(str.isdecimal, cells[index]))}
    suffixed = {index for index in others if any(stem(cell) != cell for cell in cells[index])}

    def titled(pattern: str) -> set[int]:
        return set(table.columns(pattern)).intersection(others)

    patient_ids, cases = titled(_PATIENT_ID_TITLE), titled(_CASE_TITLE)
    scans, sources = map(titled, _SCAN_TITLES)
    persons, rest = titled(f"^({PATIENT_TITLE}|name)$") | patient_ids, titled(_OTHER_TITLE)
    if persons and persons == titled("^name$"):  # beside a patient's own column, `id` may be the visit's
        persons |= titled("^id$") - numbered
    files = titled(_FILE_TITLE) | ((cases | scans | sources | rest) - titled("mask|label|seg")) & suffixed
    of_scans = files | (cases - numbered) if files else cases or scans or sources
    names = of_scans or persons or rest or set(others) or {0}
    doubt = ""
    if len(names) > 1 and (len(names & numbered) > (names == persons) or not (of_scans or persons or rest)):
        listed = " and ".join(repr(table.header[index]) for index in sorted(names))
        doubt = f"{table.rows[0].path}: {listed} could each name the cases; head only the right one `file`"
        if not patient_ids:
            raise InputError(doubt)
    return NameColumns(sorted(names), sorted(patient_ids), bool(of_scans), names <= suffixed, doubt)
