"""Find the scans under a path, from names and headers alone."""

import os
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import Location, PathLike, short_hash
from microseg_monai.core.limits import refuse_oversized_zip
from microseg_monai.io.dicom.files import DicomFile, is_blank, read_header
from microseg_monai.io.formats import PICTURES, is_image, stem
from microseg_monai.io.result_files import is_our_folder
from microseg_monai.io.sidecars import FOLDER_SIDECAR, sidecar_of
from microseg_monai.io.source import ScanSource


@dataclass
class Found:
    scans: list[ScanSource] = field(default_factory=list)
    skipped: int = 0


def search(*paths: PathLike) -> Found:
    roots = [Path(path).expanduser() for path in paths]
    if absent := [root for root in roots if not root.exists()]:
        raise InputError(f"{absent[0]}: no such file or folder")
    series: dict[tuple[str, ...], list[DicomFile]] = defaultdict(list)
    damaged: list[ScanSource] = []
    images, others = [], []
    for file in (file for root in roots for file in files_under(root)):
        if is_image(file) and (file in roots or not file.name.endswith(".seg.nrrd")):
            images.append(file)
            continue
        for member in _members(file, damaged):
            try:
                if dicom := None if member.name.startswith(".") else read_header(member):
                    series[_series_key(dicom)].append(dicom)
                else:
                    others.append(member)
            except InputError as error:
                damaged.append(_unreadable(member, error))

    kinds = {_kind(files[index].location) for files in series.values() for index in (0, -1)}
    blank = [file for file in others if _kind(file) in kinds and file.name[0] != "." and is_blank(file)]
    damaged += [_unreadable(file, f"{file}: is empty, and lies among the frames of a series") for file in blank]
    # A picture among DICOM files is a snapshot, and often named after the patient.
    folders = {folder for folder, _ in kinds}
    scans = [
        ScanSource(stem(file.name), file, _path_identity(file), sidecar=_sidecar(file, []))
        for file in images
        if file in roots or str(file.parent) not in folders or not file.name.lower().endswith(PICTURES)
    ]
    skipped = len(images) - len(scans) - len(blank) + sum(not file.name.endswith(FOLDER_SIDECAR) for file in others)
    return Found([*scans, *_with_damage(_dicom_scans(series, roots), damaged)], skipped)


def glance(name: str, path: Path) -> ScanSource:
    """The one scan at `path`, with no more than its first DICOM header: enough to tell whose it is."""
    members = (member for file in files_under(path) if not is_image(file) for member in _members(file, []))
    headers: list[DicomFile] = []
    with suppress(InputError):  # reading the scan will say why
        headers += islice(filter(None, (read_header(each) for each in members if each.name[0] != ".")), 1)
    return ScanSource(name, path, _path_identity(path), tuple(headers))


def _with_damage(sweeps: list[ScanSource], damaged: list[ScanSource]) -> list[ScanSource]:
    """A file without a readable header may be a frame of any series beside it, so those fail in its place."""
    loose = [each for each in damaged if each.path.suffix.lower() != ".zip"]
    checked, blamed = [], set()
    for sweep in sweeps:
        folders = {Path(str(file.location)).parent for file in sweep.files if file.frame_count == 1} if loose else set()
        beside = [each for each in loose if each.path.parent in folders]
        blamed.update(beside)
        causes = "; ".join(str(each.problem) for each in beside)
        checked.append(
            replace(sweep, problem=f"{causes}. Mend or remove it, as {sweep} may lack it.") if beside else sweep
        )
    return [*(each for each in damaged if each not in blamed), *checked]


def _kind(file: Location) -> tuple[str, str]:
    """Its folder and suffix. The end of a UID is no suffix."""
    return str(file.parent), file.suffix.lower().rstrip(".0123456789")


def files_under(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        real = os.path.realpath(folder)
        if real in visited or is_our_folder(names):
            folders.clear()
        else:
            visited.add(real)
            yield from (Path(folder, name) for name in sorted(names))


def _members(file: Path, damaged: list[ScanSource]) -> list[Location]:
    if file.suffix.lower() != ".zip" or file.name.startswith("."):
        return [file]
    try:
        with reading(file, "a zip"):
            archive = zipfile.ZipFile(file)
        refuse_oversized_zip(file, archive)
    except InputError as error:
        damaged.append(_unreadable(file, error))
        return []
    return [zipfile.Path(archive, name) for name in sorted(archive.namelist()) if not name.endswith("/")]


def _path_identity(path: Path) -> str:
    return short_hash(str(path.resolve()))


def _unreadable(location: Location, problem: object) -> ScanSource:
    path = Path(str(location))
    return ScanSource(f"unreadable-{_path_identity(path)}", path, _path_identity(path), problem=str(problem))


def _series_key(file: DicomFile) -> tuple[str, ...]:
    """Frames share a scan only if all of this agrees. Each cine is a scan of its own."""
    header = file.header
    series = header.get("SeriesInstanceUID") or file.location.parent
    cine = (header.get("SOPInstanceUID"), file.location.name) if file.frame_count > 1 else ""
    patient = header.get("PatientID"), header.get("PatientName"), header.get("StudyInstanceUID")
    return tuple(map(str, (series, *patient, header.Rows, header.Columns, cine)))


def _home(files: list[DicomFile]) -> Path:
    location = files[0].location
    if isinstance(location, zipfile.Path):
        return Path(str(location.root.filename))
    if len(files) == 1:
        return location
    folders = {str(file.location.parent) for file in files}
    return Path(os.path.commonpath(folders if len(folders) == 1 else list(map(os.path.abspath, folders))))


def _sidecar(home: Path, folders: list[Location]) -> Location | None:
    """The file's own, else the nearest in `folders`."""
    own: list[Location] = [sidecar_of(home)] if home.is_file() else []
    return next((path for path in own + [folder / FOLDER_SIDECAR for folder in folders] if path.is_file()), None)


def _enclosing(file: Location, roots: list[Path]) -> list[Location]:
    """A file's folders from the inside out, as far as the path that was searched."""
    inner: list[Location]
    if isinstance(file, zipfile.Path):
        inner = [zipfile.Path(file.root, f"{up}/".removeprefix("./")) for up in PurePosixPath(file.at).parents]
        holder = Path(str(file.root.filename))
    else:
        inner, holder = [file.parent], file.parent
    return [*inner, *(up for up in holder.parents if any(up.is_relative_to(root) for root in roots))]


def _dicom_scans(series: dict[tuple[str, ...], list[DicomFile]], roots: list[Path]) -> list[ScanSource]:
    scans = []
    for key, files in series.items():
        # A folder that was copied twice holds each instance twice, under the same name.
        unique = {(file.header.get("SOPInstanceUID") or id(file), file.location.name): file for file in files}
        ordered = tuple(sorted(unique.values(), key=lambda file: file.stored_rank))
        home = _home(files)
        sidecar = _sidecar(home, _enclosing(files[0].location, roots))
        scans.append(ScanSource(short_hash(key[0]), home, short_hash(repr(key)), ordered, sidecar=sidecar))
    users = Counter(str(scan.sidecar) for scan in scans)
    return [replace(scan, shares_sidecar=users[str(scan.sidecar)] > 1) for scan in scans]
