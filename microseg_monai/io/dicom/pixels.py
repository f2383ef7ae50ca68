"""Decode a series to 8-bit grey frames."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from microseg_monai.core.errors import reading
from microseg_monai.core.scan import Frames
from microseg_monai.core.threads import parallel_map
from microseg_monai.io.dicom.files import DicomFile
from microseg_monai.io.dicom.stored_frames import stored_frames
from microseg_monai.io.intensity import luminance, to_uint8


def decode_series(files: Sequence[DicomFile], order: np.ndarray | None) -> Frames:
    """Each frame goes straight to its place in `order`, so the sweep is held once."""
    starts = np.cumsum([0, *(file.frame_count for file in files)])
    places = np.arange(starts[-1]) if order is None else order.argsort()
    first = files[0].header
    with reading(files[0].location, "DICOM"):
        dtype = np.result_type(*{_grey_type(file.header) for file in files})
        pixels = np.empty((starts[-1], first.Rows, first.Columns), dtype)

    def decode(index: int) -> None:
        file, slots = files[index], places[starts[index] : starts[index + 1]]
        with reading(file.location, "DICOM"), file.location.open("rb") as stream:
            has_palette = file.header.PhotometricInterpretation == "PALETTE COLOR"
            palette = _grey_palette(file.header) if has_palette else None
            for slot, (frame, properties) in zip(slots, stored_frames(file, stream), strict=True):
                _store_grey(frame, str(properties["photometric_interpretation"]), palette, pixels[slot])

    parallel_map(decode, range(len(files)))
    rescales = np.repeat([_rescale(file.header) for file in files], np.diff(starts), axis=0)[places.argsort()]
    frames = _to_grey(pixels, rescales, first.get("BitsStored") or 16, files[0].location)
    for index, file in enumerate(files):
        if file.header.get("PhotometricInterpretation") == "MONOCHROME1":
            for slot in places[starts[index] : starts[index + 1]]:
                np.invert(frames[slot], out=frames[slot])
    return frames


def _rescale(header: Dataset) -> tuple[float, float]:
    return float(header.get("RescaleSlope") or 1), float(header.get("RescaleIntercept") or 0)


def _to_grey(pixels: np.ndarray, rescales: np.ndarray, bits: int, source: object) -> Frames:
    """`rescales` is each frame's (slope, intercept). One that all share, and that leaves the grey range, is dropped."""
    if (rescales != (1, 0)).any():
        low, high = rescales[0, 0] * np.array([pixels.min(), pixels.max()], float) + rescales[0, 1]
        gives_grey = min(low, high) >= 0 and (max(low, high) < 256 or bits == 16)
        if gives_grey or np.ptp(rescales, axis=0).any() or rescales[0, 0] < 0:
            slopes, intercepts = rescales.T.astype(np.float32)[..., None, None]
            return to_uint8(pixels * slopes + intercepts, source)
    # Sixteen bits stored often says only how wide the container is.
    return to_uint8(pixels, source, (bits,)) if bits < 16 else to_uint8(pixels, source)


def _grey_type(header: Dataset) -> type:
    if header.get("PhotometricInterpretation") == "PALETTE COLOR":
        return np.uint8
    if header.BitsAllocated > 16:
        return np.float32
    if header.get("PixelRepresentation"):
        return np.int16
    return np.uint8 if header.BitsAllocated <= 8 else np.uint16


def _store_grey(frame: np.ndarray, colour_space: str, palette: np.ndarray | None, target: np.ndarray) -> None:
    if palette is not None:
        target[:] = palette[frame]
    elif frame.ndim == 2:
        target[:] = frame
    elif colour_space.startswith("YBR_FULL"):
        target[:] = frame[..., 0]
    elif frame.dtype == target.dtype == np.uint8:
        cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY, target)  # the scanner's usual form, so without a copy
    else:
        target[:] = luminance(frame)


def _grey_palette(dataset: Dataset) -> np.ndarray:
    indices = np.arange(2**dataset.BitsStored, dtype=np.uint8 if dataset.BitsStored <= 8 else np.uint16)
    return to_uint8(luminance(apply_color_lut(indices[None], dataset))[None], "the palette").ravel()
