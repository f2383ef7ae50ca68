"""Masks: reading one onto a scan's frames, and writing one on the scan's own grid."""

from pathlib import Path
from typing import Any

import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import PHANTOM_MARK, Mask, Scan
from microseg_monai.core.settings import GeometrySettings
from microseg_monai.io.formats import PICTURES, read_image
from microseg_monai.io.mask_origin import settings_beside
from microseg_monai.io.nifti import PLACEHOLDER_AFFINE, is_placed, write_nifti
from microseg_monai.io.pictures import write_picture
from microseg_monai.io.sidecars import write_sidecar, written_index
from microseg_monai.io.stored import StoredImage

_GRID_TOLERANCE = 0.1  # voxels
_LARGEST_BORDER_SHARE = 0.75


def read_mask(
    path: Path, scan: Scan, label: int | str | None = None, trust_order: bool = False, or_binary: bool = False
) -> Mask:
    """The mask in the order of `scan.frames`.

    Args:
        label: the gland's value, or its name in a Slicer segmentation, where the file holds several.
        trust_order: pair voxels by index whatever the headers say, for files with placeholder headers.
        or_binary: a file of zeros and ones is the gland, whatever `label` is.
    """
    stored = read_image(path, as_labels=True)
    if or_binary and label is not None and not stored.segments and np.isin(stored.pixels, (0, 1, 255)).all():
        label = None
    mask = _binary(stored, None if label is None else str(label), path)
    if path.name.lower().endswith(PICTURES):
        _refuse_if_inverted(mask, path)
    if not trust_order:
        mask = _on_grid(mask, stored, scan, path)
    if mask.shape != scan.frames.shape:
        raise InputError(
            f"{path}: the mask is {_size(mask)} but scan {scan.name} is {_size(scan.frames)} (columns × rows × frames)"
        )
    order = _frame_order(path, scan)
    return mask if order is None else mask[order]


def write_mask(folder: Path, mask: Mask, scan: Scan) -> None:
    """A DICOM sweep has no grid that NIfTI can state, so its frames are written beside the mask."""
    if scan.storage.format == "picture":
        write_picture(folder / "mask.png", mask[0] * np.uint8(255))
        return
    write_on_grid(folder / "mask.nii.gz", mask, scan)
    if scan.storage.format == "dicom":
        write_frames(folder / "frames.nii.gz", scan)


def write_frames(path: Path, scan: Scan) -> None:
    """For a viewer, and black outside the tissue, where identifiers get burned in."""
    write_on_grid(path, scan.frames, scan, description=PHANTOM_MARK * scan.synthetic, keep=scan.tissue)


def write_on_grid(path: Path, pixels: np.ndarray, scan: Scan, only_given: bool = False, **options: Any) -> None:
    """NIfTI on the grid of the scan's file, with a sidecar."""
    storage, is_dicom = scan.storage, scan.storage.format == "dicom"
    only_given |= not is_dicom and scan.geometry.positions is None  # it has no volume to reproduce
    write_sidecar(path, scan, in_stored_order=not is_dicom, only_given=only_given)
    write_nifti(path, scan.in_file_order(pixels), grid_affine(scan), None if is_dicom else storage.header, **options)


def grid_affine(scan: Scan) -> np.ndarray:
    return PLACEHOLDER_AFFINE if scan.storage.affine is None else scan.storage.affine


def _size(frames: np.ndarray) -> str:
    return " × ".join(map(str, frames.shape[::-1]))


def _binary(stored: StoredImage, label: str | None, path: Path) -> Mask:
    if stored.segments:
        return _segment(stored, label, path)
    pixels = stored.pixels
    if label is not None and pixels.dtype.kind == "f":
        pixels = np.rint(pixels)  # a NIfTI's scale factor leaves labels a little off
    value = pixels.max()
    if label is not None:
        if not label.isdecimal():
            raise InputError(f"{path}: has numbered labels, so --label {label} names none of them")
        # 0/255 and 0/1 are the same mask, so a file with one label needs no choice among them.
        value = value if {int(label), value} == {1, 255} and not (pixels == int(label)).any() else int(label)
    mask = (pixels == value).view(np.uint8) if value else np.zeros(pixels.shape, np.uint8)
    if label is None and np.count_nonzero(pixels) != np.count_nonzero(mask):
        values = np.unique(pixels[pixels != 0])
        listed = ", ".join(f"{found:g}" for found in values[:6]) + ", ..." * (len(values) > 6)
        remedy = "it was smoothed or compressed with loss" if len(values) > 16 else "choose one with --label"
        raise InputError(f"{path}: has {len(values)} values besides 0 ({listed}); {remedy}")
    return mask


def _refuse_if_inverted(mask: Mask, path: Path) -> None:
    """A picture's palette may show the gland in black, as ImageJ's does, and nothing in the file says so."""
    border = np.concatenate([mask[:, [0, -1]].ravel(), mask[:, :, [0, -1]].ravel()])
    if border.mean() > _LARGEST_BORDER_SHARE:
        raise InputError(f"{path}: seems inverted, as its gland would surround the frame; save it as white on black")


def _segment(stored: StoredImage, label: str | None, path: Path) -> Mask:
    def pixels_of(name: str) -> np.ndarray:
        layer, value = stored.segments[name]
        return stored.pixels[..., layer] == value

    if label is None:
        names = [name for name in stored.segments if name.lower() == "prostate" or pixels_of(name).any()]
        names = names or list(stored.segments)[:1]
    else:
        names = [name for name, (_, value) in stored.segments.items() if label.lower() in (name.lower(), str(value))]
    if len(names) != 1:
        raise InputError(f"{path}: has the segments {', '.join(stored.segments)}; choose one with --label")
    return pixels_of(names[0]).view(np.uint8)


def _on_grid(mask: Mask, stored: StoredImage, scan: Scan, path: Path) -> Mask:
    """Check the headers against each other, and undo the cropping with which Slicer may save."""
    theirs = stored.storage.affine
    ours = scan.storage.affine
    moved = theirs is not None and (bool(stored.segments) or theirs[:3, 3].any())
    if scan.storage.format == "dicom" and moved and not stored.evidence.spacing:
        ours = PLACEHOLDER_AFFINE  # drawn on the frames that we wrote, then perhaps cropped or reoriented
    if theirs is None or ours is None:
        return mask
    from_bare_array = np.allclose(np.abs(theirs), np.eye(4))
    placed = is_placed(stored.storage.header) and is_placed(scan.storage.header)
    if (from_bare_array or not placed) and mask.shape == scan.frames.shape:
        return mask
    if len(mask) > 1 and (np.linalg.pinv(ours) @ theirs)[2, 2] < 0:  # Slicer reverses a left-handed volume's frames
        mask, theirs = mask[::-1].copy(), theirs @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, len(mask) - 1], [0, 0, 0, 1]]
    axes = 2 if len(scan.frames) == 1 else 3
    to_scan = (np.linalg.pinv(ours) @ theirs)[:axes]
    offset = np.rint(to_scan[:, 3]).astype(int)
    drift = np.abs(to_scan[:, :axes] - np.eye(axes)) @ mask.shape[::-1][:axes] + np.abs(to_scan[:, 3] - offset)
    start = np.pad(offset, (0, 3 - axes))[::-1]
    if drift.max() <= _GRID_TOLERANCE:
        if not stored.segments and not start.any():
            return mask
        if stored.segments and (start >= 0).all() and (start + mask.shape <= scan.frames.shape).all():
            return np.pad(mask, list(zip(start, scan.frames.shape - start - mask.shape, strict=True)))
    raise InputError(
        f"{path}: the mask's grid {theirs[:3].round(4).tolist()} is not that of scan {scan.name}, "
        f"{ours[:3].round(4).tolist()}; resample the mask onto the scan"
    )


def _frame_order(path: Path, scan: Scan) -> np.ndarray | None:
    """Which of the mask's frames belongs to each of the scan's."""
    storage = scan.storage
    if storage.format != "dicom":
        return storage.frame_order  # the mask lies on the file's own grid
    sidecar = settings_beside(path) or GeometrySettings()
    if sidecar.source_uids is None:
        return None
    stored_uids = [storage.instances[index] for index in scan.stored_indices.argsort()]
    order = written_index(sidecar, stored_uids, f"{path} and scan {scan.name}")[scan.stored_indices]
    return None if np.array_equal(order, np.arange(len(order))) else order
