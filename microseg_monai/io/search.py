"""Find the scans under a path, from names and headers alone."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.io.dicom.files import DicomFile, Location, read_header
from microseg_monai.io.formats import is_image, stem

RESULT_FILE = "result.json"  # marks a folder as our output, which is not searched for scans


@dataclass(frozen=True)
class ScanSource:
    """A scan that has been found and not yet read.

    Attributes:
        name: the case: a file's name, or a hash of a DICOM series' UID, since folders carry patients' names.
        path: the file, or the folder or zip that holds a series.
        identity: a hash that tells scans of the same name apart.
        problem: why it cannot be read, where the header already shows that.
        has_siblings: other DICOM scans lie in the same folder or zip.
    """

    name: str
    path: Path
    identity: str
    files: tuple[DicomFile, ...] = field(default=(), repr=False, compare=False)
    problem: str | None = None
    has_siblings: bool = False

    def __str__(self) -> str:
        return str(self.path)

    @property
    def patient_id(self) -> str:
        return str(self.files[0].header.get("PatientID") or "") if self.files else ""

    @property
    def aliases(self) -> list[str]:
        """Every name under which a user's table may list it."""
        series = str(self.files[0].header.get("SeriesInstanceUID") or "") if self.files else ""
        return [name for name in (self.name, self.path.absolute().name, series, self.patient_id) if name]


@dataclass
class Found:
    scans: list[ScanSource] = field(default_factory=list)
    skipped: int = 0


def search(*paths: PathLike) -> Found:
    roots = [Path(path).expanduser() for path in paths]
    if absent := [root for root in roots if not root.exists()]:
        raise InputError(f"{absent[0]}: no such file or folder")
    found, series = Found(), defaultdict(list)
    for file in (file for root in roots for file in _files_under(root)):
        if file.name.endswith("geometry.json"):
            continue
        if is_image(file) and (file in roots or not file.name.endswith(".seg.nrrd")):
            found.scans.append(ScanSource(stem(file.name), file, _path_identity(file)))
            continue
        try:
            members = _members(file)
        except InputError as error:
            found.scans.append(_unreadable(file, error))
            continue
        for member in members:
            try:
                dicom = None if member.name.startswith(".") else read_header(member)
            except InputError as error:
                found.scans.append(_unreadable(Path(str(member)), error))
                continue
            if dicom:
                series[_series_key(dicom)].append(dicom)
            else:
                found.skipped += 1
    found.scans += _dicom_scans(series)
    return found


def _files_under(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        real = os.path.realpath(folder)
        if real in visited or (RESULT_FILE in names and {"mask.nii.gz", "mask.png"} & set(names)):
            folders.clear()
        else:
            visited.add(real)
            yield from (Path(folder, name) for name in sorted(names))


def _members(file: Path) -> list[Location]:
    if file.suffix.lower() != ".zip" or file.name.startswith("."):
        return [file]
    with reading(file, "a zip"):
        archive = zipfile.ZipFile(file)
    return [zipfile.Path(archive, name) for name in sorted(archive.namelist()) if not name.endswith("/")]


def _path_identity(path: Path) -> str:
    return short_hash(str(path.resolve()))


def _unreadable(path: Path, error: InputError) -> ScanSource:
    identity = _path_identity(path)
    return ScanSource(f"unreadable-{identity}", path, identity, problem=str(error))


def _series_key(file: DicomFile) -> tuple[str, ...]:
    """Frames share a scan only if all of this agrees. Each cine is a scan of its own."""
    header = file.header
    series = header.get("SeriesInstanceUID") or str(file.location.parent)
    cine = (header.get("SOPInstanceUID"), file.location.name) if file.frame_count > 1 else ""
    patient = header.get("PatientID"), header.get("PatientName"), header.get("StudyInstanceUID")
    return tuple(map(str, (series, *patient, header.Rows, header.Columns, cine)))


def _home(files: list[DicomFile]) -> Path:
    location = files[0].location
    if isinstance(location, zipfile.Path):
        return Path(str(location.root.filename))
    if len(files) == 1:
        return location
    return Path(os.path.commonpath({str(file.location.parent) for file in files}))


def _dicom_scans(series: dict[tuple[str, ...], list[DicomFile]]) -> list[ScanSource]:
    homes = {key: _home(files) for key, files in series.items()}
    folders = [home.parent if home.is_file() and home.suffix != ".zip" else home for home in homes.values()]
    scans = []
    for (key, files), folder in zip(series.items(), folders, strict=True):
        # A folder that was copied twice holds each instance twice, under the same name.
        unique = {(file.header.get("SOPInstanceUID") or id(file), file.location.name): file for file in files}
        ordered = tuple(sorted(unique.values(), key=lambda file: file.stored_rank))
        name, identity = short_hash(key[0]), short_hash(repr(key))
        scans.append(ScanSource(name, homes[key], identity, ordered, has_siblings=folders.count(folder) > 1))
    return scans
