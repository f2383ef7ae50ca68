"""A scan that has been found and not yet read, and the names and hashes by which it is known."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from microseg_monai.core.errors import reading
from microseg_monai.core.files import Location, file_sha256, short_hash
from microseg_monai.io.dicom.files import DicomFile
from microseg_monai.io.formats import pixel_files, without_case_suffix

_CINE_SAMPLE_BYTES = 1 << 22  # a native colour frame
_OTHER_MODALITIES = {"CT", "MR", "PT", "NM", "CR", "DX", "MG", "XA", "RF"}


@dataclass(frozen=True)
class ScanSource:
    """Where a scan is.

    Attributes:
        name: the case: a file's name, or a hash of a DICOM series' UID, since folders carry patients' names.
        path: the file, or the folder or zip that holds a series.
        identity: a hash that tells scans of the same name apart.
        has_namesake: another case in the output has its plain name.
        problem: why it cannot be read, where the header already shows that.
    """

    name: str
    path: Path
    identity: str
    files: tuple[DicomFile, ...] = field(default=(), repr=False, compare=False)
    problem: str | None = None
    sidecar: Location | None = field(default=None, repr=False, compare=False)
    shares_sidecar: bool = field(default=False, repr=False)
    has_namesake: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def patient_id(self) -> str:
        return str(self.files[0].header.get("PatientID") or "") if self.files else ""

    @property
    def modality(self) -> str:
        return str(self.files[0].header.get("Modality") or "") if self.files else ""

    @property
    def is_ultrasound(self) -> bool:
        """As far as is known: converters write OT, or nothing."""
        return self.modality not in _OTHER_MODALITIES

    @property
    def instance_uids(self) -> list[str]:
        """One per frame, in stored order."""
        return [str(file.header.get("SOPInstanceUID", "")) for file in self.files for _ in range(file.frame_count)]

    @property
    def aliases(self) -> list[str | Path]:
        """Every name under which a user's table may list it."""
        series = str(self.files[0].header.get("SeriesInstanceUID") or "") if self.files else ""
        names = self.name, self.suffixed_name, self.path.absolute().name, series, self.patient_id
        return [self.path, *filter(None, names)]

    @property
    def suffixed_name(self) -> str:
        return f"{self.name}-{self.identity[:6]}"

    def as_case(self, name: str) -> "ScanSource":
        """Under the name that it has in an output folder."""
        return replace(self, name=name, has_namesake=name != self.name == without_case_suffix(name))

    @property
    def is_known_by_name(self) -> bool:
        """A cine is too, since converters repeat UIDs."""
        return not self.files or self.files[0].frame_count > 1

    @property
    def image_files(self) -> list[Path]:
        """The file and its detached pixels, for a scan that is not DICOM."""
        return [] if self.files else [file for file in (self.path, *pixel_files(self.path)) if file.is_file()]

    def content_id(self) -> str:
        """Unlike `identity`, it stays the same when a file is moved or renamed."""
        if self.problem or not self.is_known_by_name:
            return self.identity
        with reading(self.path, "a scan"):
            if not self.files:
                return short_hash(repr(list(map(file_sha256, self.image_files))), 32)
            with self.files[0].location.open("rb") as cine:
                return hashlib.sha256(cine.read(self.files[0].header_bytes + _CINE_SAMPLE_BYTES)).hexdigest()[:32]
