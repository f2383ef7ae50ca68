"""The scans in a studies folder, each under a name that never changes."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from microseg_monai.core.errors import InputError, OutputError, reading
from microseg_monai.core.files import short_hash, write_json
from microseg_monai.core.scan import Scan
from microseg_monai.io.formats import is_image, stem
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.result_files import WORKSPACE_FILE
from microseg_monai.io.scans import find_all, load_scan
from microseg_monai.io.search import files_under
from microseg_monai.io.source import ScanSource

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class Cases:
    """Labels are filed by these names, so the workspace records them. The scans are only ever read."""

    def __init__(self, studies: Path, workspace: Path, geometry: GeometryOptions) -> None:
        if not studies.is_dir():
            raise InputError(f"{studies}: no such folder")
        if studies.resolve().is_relative_to(workspace.resolve()):
            raise OutputError(f"{workspace}: holds the scans. Choose a folder of its own for --output.")
        self.studies, self.geometry, self.record = studies, geometry, workspace / WORKSPACE_FILE
        self.sources: dict[str, ScanSource] = {}
        self.problems: list[str] = []
        self.names_ever_given: set[str] = set()
        self._listing = ""
        workspace.mkdir(parents=True, exist_ok=True)
        self._name([])  # the record keeps the search out of the workspace
        self.refresh()

    def refresh(self) -> None:
        """Headers are read again only if a file was added, removed or changed."""
        if (listing := _state(list(files_under(self.studies)))) != self._listing:
            stock_labels, known = self.studies / "labels", self.problems
            found = [each for each in find_all([self.studies]).scans if not each.path.is_relative_to(stock_labels)]
            self.sources = self._name([source for source in found if not source.problem and source.is_ultrasound])
            self.problems = [f"Left out: {source.problem}" for source in found if source.problem] + self._orphans()
            self._listing = listing
            for problem in (problem for problem in self.problems if problem not in known):
                logger.warning("%s", problem)

    def _orphans(self) -> list[str]:
        labels = filter(is_image, sorted(self.record.parent.glob("final/*")))
        lost = [path for path in labels if stem(path.name) not in self.sources]
        return [f"{path}: its scan is damaged, replaced or gone, so it is not trained on." for path in lost]

    def source(self, name: str) -> ScanSource:
        if name not in self.sources:
            cause = " any more: its scan is damaged, replaced or gone" * (name in self.names_ever_given)
            raise InputError(f"{self.studies}: has no case named {name!r}{cause}")
        return self.sources[name]

    def read(self, name: str) -> Scan:
        self.refresh()
        self.geometry.refuse_shared_rows(self.sources.values(), only=self.source(name))
        return load_scan(self.source(name), self.geometry)

    def version(self, name: str) -> str:
        """Changes with the scan's files and geometry, for what is cached about it."""
        source = self.source(name)
        files = [source.path, source.sidecar, *source.image_files, *(file.location for file in source.files)]
        return short_hash(_state([file for file in files if isinstance(file, Path)]) + self.geometry.identity)

    def remember_content(self, scan: Scan) -> None:
        """A file is known by its path. This lets its labels follow it when it is moved or renamed."""
        if (source := self.source(scan.name)).is_known_by_name:
            with self._open_record() as record:
                record["contents"][scan.name] = _content(source)
                record["fingerprints"][scan.name] = scan.fingerprint()

    def _name(self, sources: list[ScanSource]) -> dict[str, ScanSource]:
        by_key = {
            source.identity if source.files else short_hash(source.path.relative_to(self.studies).as_posix()): source
            for source in sources
        }
        with self._open_record() as record:
            names, files = record["names"], {key: source for key, source in by_key.items() if source.is_known_by_name}
            _follow_moves(names, record["contents"], files)
            self._part_with_strangers(record, files)
            for key, source in by_key.items():
                if key not in names:
                    name, taken = source.name.strip(". ") or "scan", set(map(str.casefold, names.values()))
                    while name.casefold() in taken:
                        name = replace(source, name=name).suffixed_name
                    names[key] = name
        self.names_ever_given.update(names.values())
        return {names[key]: replace(source, name=names[key]) for key, source in by_key.items()}

    def _part_with_strangers(self, record: dict[str, Any], files: dict[str, ScanSource]) -> None:
        """A labelled file that was saved again keeps its labels. Another scan in its place is a new case."""
        names, contents = record["names"], record["contents"]
        for key, source in files.items():
            if (name := names.get(key)) in record["fingerprints"] and _content(source) != contents[name]:
                with suppress(InputError):  # it may still be being copied
                    if load_scan(source, self.geometry).fingerprint() == record["fingerprints"][name]:
                        contents[name] = _content(source)
                    else:
                        _set_aside(names, key)

    @contextmanager
    def _open_record(self) -> Iterator[dict[str, Any]]:
        with FileLock(self.record.with_name(".lock")):
            record: dict[str, Any] = {"format_version": FORMAT_VERSION, "names": {}, "contents": {}, "fingerprints": {}}
            if self.record.is_file():
                with reading(self.record, "the record of a labelling workspace"):
                    record |= json.loads(self.record.read_bytes())
                    if record["format_version"] > FORMAT_VERSION:
                        raise InputError(f"{self.record}: was written by a later microseg-monai; upgrade to open it")
            yield record
            write_json(self.record, record)


def _follow_moves(names: dict[str, str], contents: dict[str, str], files: dict[str, ScanSource]) -> None:
    """A labelled case whose file is gone or replaced passes to another file with its content."""
    labelled = {key: name for key, name in names.items() if name in contents}
    settled = {key for key, name in labelled.items() if key in files and _content(files[key]) == contents[name]}
    if len(settled) == len(labelled):
        return
    free, heirs = defaultdict(list), {}
    for key in (key for key in files if key not in settled):
        free[_content(files[key])].append(key)
    for key, name in labelled.items():
        if key not in settled and (copies := free[contents[name]]):
            heir = next((copy for copy in copies if files[copy].name == name), copies[0])
            copies.remove(heir)
            heirs[heir] = names.pop(key)
    for heir, name in heirs.items():  # only now, since files may have swapped names
        if names.get(heir) in contents:
            _set_aside(names, heir)
        names[heir] = name


def _set_aside(names: dict[str, str], key: str) -> None:
    """The name stays taken, and its labels wait for their scan to come back."""
    name = names.pop(key)
    names[f"without a file: {name}"] = name


def _content(source: ScanSource) -> str:
    return _content_in_state(source, _state([source.path, *source.image_files]))


@cache
def _content_in_state(source: ScanSource, state: str) -> str:
    return source.content_id()


def _state(files: list[Path]) -> str:
    stats = ((file, file.stat()) for file in files if file.is_file())
    return short_hash(repr([(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]))
