"""A scan in memory."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.geometry import Box, Geometry, Spacing
from microseg_monai.core.threads import parallel_map
from microseg_monai.core.tissue import find_tissue, is_blank

Frames: TypeAlias = np.ndarray  # uint8 grey, (frames, rows, columns)
Mask: TypeAlias = np.ndarray  # uint8 0 or 1, (frames, rows, columns)

PHANTOM_MARK = "synthetic phantom"  # in the header of every phantom file


@dataclass(frozen=True, eq=False)
class Storage:
    """How a scan was stored, so that its mask can be put on the same grid.

    Attributes:
        affine: from (column, row, frame) to RAS millimetres, for a volume file.
        header: the NIfTI header, or the first frame's DICOM dataset without pixels.
        frame_order: the stored index of each frame; None if they were not reordered.
        instances: the SOP instance UID of each frame, for DICOM.
    """

    format: Literal["array", "picture", "volume", "dicom"] = "array"
    affine: np.ndarray | None = None
    header: Any = field(default=None, repr=False)
    frame_order: np.ndarray | None = None
    instances: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False)
class Scan:
    frames: Frames = field(repr=False)
    geometry: Geometry = field(default_factory=Geometry)
    name: str = "scan"
    storage: Storage = field(default_factory=Storage)
    synthetic: bool = False

    def __post_init__(self) -> None:
        frames, positions = self.frames, self.geometry.positions
        if frames.ndim != 3 or frames.dtype != np.uint8 or not frames.size:
            raise InputError(
                f"{self.name}: frames must be uint8 (frames, rows, columns), not {frames.dtype} {frames.shape}"
            )
        if positions is not None and len(positions) != len(frames):
            raise InputError(f"{self.name}: has {len(frames)} frames but {len(positions)} positions")

    @property
    def spacing(self) -> Spacing | None:
        return self.geometry.spacing

    @property
    def angles(self) -> np.ndarray | None:
        return self.geometry.angles

    @cached_property
    def tissue(self) -> Box:
        """The imaged region. The probe's surface is its edge on the probe's side."""
        if box := self.geometry.tissue_box or find_tissue(self.frames, self.geometry.probe_side):
            return box
        # The whole frame would misplace the probe, and show what is burned in around the tissue.
        raise InputError(f"{self.name}: is too dark to tell its tissue from its margins; set tissue_box in a sidecar")

    def refuse_if_blank(self, source: object) -> None:
        """A network may find a gland even in nothing."""
        if all(map(is_blank, self.frames)):
            raise InputError(f"{source}: is blank: no frame shows any tissue")

    def probe_down(self, pixels: np.ndarray) -> np.ndarray:
        """A view of (..., rows, columns) with the probe at the bottom. It is its own inverse."""
        return pixels[..., ::-1, :] if self.geometry.probe_side == "top" else pixels

    @property
    def stored_indices(self) -> np.ndarray:
        return np.arange(len(self.frames)) if self.storage.frame_order is None else self.storage.frame_order

    def in_file_order(self, pixels: np.ndarray) -> np.ndarray:
        """A volume file's frames as it stores them. DICOM has no such file, and stays in angle order."""
        order = self.storage.frame_order
        return pixels if order is None or self.storage.format == "dicom" else pixels[order.argsort()]

    def content_hash(self) -> str:
        """Tells the same pixels under another name, or in another frame order."""
        sample = self.frames[:, ::4, ::4].sum(axis=0, dtype=np.uint32)
        return hashlib.sha256(sample.tobytes()).hexdigest()[:16]

    def fingerprint(self) -> str:
        """Equal for scans that one mask fits. DICOM frames pair by their UIDs, and all others by their order."""
        if self.storage.format == "dicom":
            return self.content_hash()
        return hashlib.sha256(self.in_file_order(self.frames[:, ::4, ::4]).tobytes()).hexdigest()[:16]

    def digest(self) -> str:
        """Changes with any pixel, and with anything else that a result is made from."""
        frames = parallel_map(lambda frame: hashlib.sha256(np.ascontiguousarray(frame).data).digest(), self.frames)
        storage = self.storage
        header = (
            storage.header if storage.format != "dicom" else storage.header.to_json_dict(suppress_invalid_tags=True)
        )
        arrays = [
            np.asarray(array).tolist() for array in (self.geometry.positions, storage.affine, storage.frame_order)
        ]
        return hashlib.sha256(
            repr((frames, self.summary(), arrays, storage.instances, str(header))).encode()
        ).hexdigest()

    def summary(self) -> dict[str, Any]:
        geometry = self.geometry.summary()
        geometry["sources"] = {"tissue_box": "found in the frames"} | geometry["sources"]
        return {
            "case": self.name,
            "format": self.storage.format,
            "synthetic": self.synthetic,
            "fingerprint": self.fingerprint(),
            **dict(zip(("frames", "rows", "columns"), self.frames.shape, strict=True)),
            "geometry": geometry | {"tissue_box": self.tissue._asdict()},
        }
