"""Each case's labels on disk. A reader's is never lost: one that is replaced or removed goes to `history/`."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import atomic, short_hash, write_json
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.io.formats import ITK, NIFTI
from microseg_monai.io.masks import write_on_grid
from microseg_monai.io.sidecars import sidecar_of
from microseg_monai.label.cases import Cases

# MONAI Label's clients know the first two by these names.
EXPERT, PROPOSAL, TRAINEE = "final", "original", "trainee"
TAGS = (EXPERT, TRAINEE, PROPOSAL)


class Labels:
    """`reader` is the tag of whoever works on this server. 3D Slicer sends every label as the expert's."""

    def __init__(self, folder: Path, cases: Cases, reader: str = EXPERT) -> None:
        self.folder, self.cases, self.reader = folder, cases, reader

    def path(self, case: str, tag: str) -> Path | None:
        """Labels that the stock app saved, in whatever format, are found too."""
        self.cases.source(case)
        if tag not in TAGS:
            raise InputError(f"A label's tag must be one of {', '.join(TAGS)}, not {tag!r}")
        paths = (self.folder / tag / f"{case}{suffix}" for suffix in NIFTI + ITK)
        return next((path for path in paths if path.is_file()), None)

    def save(self, scan: Scan, tag: str, mask: Mask, about: dict[str, Any]) -> None:
        earlier, path = self.path(scan.name, tag), self.folder / tag / f"{scan.name}.nii.gz"
        if earlier and tag != PROPOSAL:
            self.archive(earlier, scan.name, tag)
        if tag != PROPOSAL:
            self.cases.remember_content(scan)
        write_on_grid(path, mask, scan, only_given=True, durable=tag != PROPOSAL)
        self.note(scan.name, tag, about | {"fingerprint": scan.fingerprint(), "saved": _now()}, replace=True)

    def remove(self, case: str, tag: str) -> None:
        while path := self.path(case, tag):
            self.archive(path, case, tag)
            path.unlink()

    def archive(self, path: Path, case: str, reason: str) -> Path:
        suffix = next((end for end in NIFTI + ITK if path.name.lower().endswith(end)), ".unknown")
        kept = self.folder / "history" / reason / f"{case}-{_now()}{suffix}"
        for source, target in ((sidecar_of(path), sidecar_of(kept)), (path, kept)):
            if source.is_file():
                with atomic(target, durable=True) as partial:
                    shutil.copy2(source, partial)
        return kept

    def notes(self, case: str, subject: str) -> dict[str, Any]:
        """`subject` is a tag, or anything else that is known about the case."""
        return self._all_notes(case).get(subject, {})

    def note(self, case: str, subject: str, values: dict[str, Any], replace: bool = False) -> None:
        with FileLock(self.folder / ".lock"):
            notes = self._all_notes(case)
            notes[subject] = values if replace else notes.get(subject, {}) | values
            write_json(self.folder / "notes" / f"{case}.json", notes)

    def _all_notes(self, case: str) -> dict[str, Any]:
        path = self.folder / "notes" / f"{self.cases.source(case).name}.json"
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def datalist(self, proposal_as_trainee: bool = True) -> list[dict[str, Any]]:
        """The cases that the expert has labelled, with paths relative to the workspace."""

        def relative(path: Path) -> str:
            return Path(os.path.relpath(path.resolve(), self.folder.resolve())).as_posix()

        entries = []
        for case, source in self.cases.sources.items():
            if expert := self.path(case, EXPERT):
                fingerprint = self.notes(case, EXPERT).get("fingerprint")
                tags = (TRAINEE, PROPOSAL) if proposal_as_trainee else (TRAINEE,)
                same_scan = [tag for tag in tags if self.notes(case, tag).get("fingerprint") in (None, fingerprint)]
                second = next(filter(None, (self.path(case, tag) for tag in same_scan)), None)
                entry = {"image": relative(source.path), "label": relative(expert)}
                known = {
                    "non_expert": second and relative(second),
                    "patient": source.patient_id and short_hash(source.patient_id),
                    "fingerprint": fingerprint,
                    "sidecar": isinstance(source.sidecar, Path) and relative(source.sidecar),
                }
                entries.append(entry | {key: value for key, value in known.items() if value})
        return entries

    def write_datalist(self, proposal_as_trainee: bool = True) -> Path:
        if not (entries := self.datalist(proposal_as_trainee)):
            raise InputError(f"{self.folder / EXPERT}: has no label to train on yet")
        write_json(self.folder / "datalist.json", {"training": entries})
        return self.folder / "datalist.json"


def _now() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
