"""Decode a series to 8-bit grey frames."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, get_decoder
from pydicom.uid import JPEGBaseline8Bit

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.scan import Frames
from microseg_monai.core.threads import parallel_map
from microseg_monai.io.dicom.files import DicomFile, read_dataset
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
            dataset = read_dataset(stream, with_pixels=True)
            if "PixelData" not in dataset:
                raise InputError(f"{file.location}: is truncated: it ends before its pixels do")
            decoded = 0
            for slot, frame in zip(slots, _grey_frames(dataset), strict=False):
                pixels[slot] = frame
                decoded += 1
            if decoded < len(slots):
                raise InputError(f"{file.location}: is truncated: it holds {decoded} of {len(slots)} frames")

    parallel_map(decode, range(len(files)))
    frames = to_uint8(pixels, files[0].location)
    for index, file in enumerate(files):
        if file.header.get("PhotometricInterpretation") == "MONOCHROME1":
            for slot in places[starts[index] : starts[index + 1]]:
                np.invert(frames[slot], out=frames[slot])
    return frames


def _rescale(header: Dataset) -> tuple[float, float]:
    return float(header.get("RescaleSlope") or 1), float(header.get("RescaleIntercept") or 0)


def _grey_type(header: Dataset) -> type:
    if header.get("PhotometricInterpretation") == "PALETTE COLOR":
        return np.uint8
    if _rescale(header) != (1, 0) or header.BitsAllocated > 16:
        return np.float32
    if header.get("PixelRepresentation"):
        return np.int16
    return np.uint8 if header.BitsAllocated <= 8 else np.uint16


def _grey_frames(dataset: Dataset) -> Iterator[np.ndarray]:
    syntax = dataset.file_meta.TransferSyntaxUID
    plugin = "pillow" if syntax == JPEGBaseline8Bit else ""  # libjpeg-turbo: several times the default's speed
    slope, intercept = _rescale(dataset)
    palette = _grey_palette(dataset) if dataset.PhotometricInterpretation == "PALETTE COLOR" else None
    for frame, decoded in get_decoder(syntax).iter_array(dataset, raw=True, decoding_plugin=plugin):
        if palette is not None:
            yield palette[frame]
        elif frame.ndim == 3:
            is_luma = str(decoded["photometric_interpretation"]).startswith("YBR_FULL")
            yield frame[..., 0] if is_luma else luminance(frame)
        else:
            yield frame if (slope, intercept) == (1, 0) else frame * np.float32(slope) + np.float32(intercept)


def _grey_palette(dataset: Dataset) -> np.ndarray:
    indices = np.arange(2**dataset.BitsStored, dtype=np.uint8 if dataset.BitsStored <= 8 else np.uint16)
    return to_uint8(luminance(apply_color_lut(indices[None], dataset))[None], "the palette").ravel()
