"""One file's frames as it stores them, checked against its header."""

from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np
from pydicom import dcmread, uid
from pydicom.fileutil import read_undefined_length_value
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length
from pydicom.tag import SequenceDelimiterTag

from microseg_monai.core.errors import InputError
from microseg_monai.io.dicom.files import DicomFile

StoredFrames: TypeAlias = Iterator[tuple[np.ndarray, dict[str, Any]]]

_PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
# Read as lengths these are odd, which no length is. So they tell the encoding even where it is declared wrongly.
_EXPLICIT_TYPES = (b"OB\0\0", b"OW\0\0", b"UN\0\0")
# Each is several times as fast as the plugin that pydicom tries first.
_PLUGINS = {uid.JPEGBaseline8Bit: "pillow", uid.JPEGLSLossless: "pyjpegls", uid.JPEGLSNearLossless: "pyjpegls"}


def stored_frames(file: DicomFile, stream: IO[bytes]) -> StoredFrames:
    """Exactly `file.frame_count` of them, each with pydicom's description of it."""
    count = 0
    for count, frame in enumerate(_decode(file, stream), start=1):
        if count > file.frame_count:
            raise InputError(f"{file.location}: holds more than the {file.frame_count} frames that its header states")
        yield frame
    if count < file.frame_count:
        raise InputError(f"{file.location}: is truncated: it holds {count} of {file.frame_count} frames")


def _decode(file: DicomFile, stream: IO[bytes]) -> StoredFrames:
    """From where the header ended, so that it is not parsed twice and an uncompressed cine is never whole."""
    syntax = file.header.file_meta.TransferSyntaxUID
    if syntax.is_deflated or not syntax.is_little_endian:
        return get_decoder(syntax).iter_array(dcmread(stream), raw=True)
    stream.seek(file.header_bytes)
    if stream.read(4) != _PIXEL_DATA_TAG:
        raise InputError(f"{file.location}: is truncated, or has no integer pixels")
    if (length := stream.read(4)) in _EXPLICIT_TYPES:
        length = stream.read(4)
    options = as_pixel_options(file.header, pixel_keyword="PixelData")
    if syntax.is_encapsulated:
        return _compressed(file, stream, options)
    return _uncompressed(file, stream, options, int.from_bytes(length, "little"))


def _compressed(file: DicomFile, stream: Any, options: dict[str, Any]) -> StoredFrames:
    syntax = file.header.file_meta.TransferSyntaxUID
    try:  # the JPEG decoders make up the rest of a frame that is cut short
        data = read_undefined_length_value(stream, True, SequenceDelimiterTag) or b""
    except EOFError:
        raise InputError(f"{file.location}: is truncated") from None
    if syntax != uid.RLELossless:
        options["planar_configuration"] = 0  # these codecs have their own, whatever the tag still says
    # With Adobe's marker, Pillow converts the colours and pydicom does not notice.
    plugin = "" if syntax == uid.JPEGBaseline8Bit and b"Adobe" in data else _PLUGINS.get(syntax, "")
    return get_decoder(syntax).iter_array(data, raw=True, decoding_plugin=plugin, **options)


def _uncompressed(file: DicomFile, stream: IO[bytes], options: dict[str, Any], length: int) -> StoredFrames:
    expected = get_expected_length(file.header)
    frame_bytes = expected // file.frame_count
    if not expected <= length < expected + frame_bytes / 2:  # less than that is padding
        raise InputError(
            f"{file.location}: has {length:,} bytes of pixels, but its size, NumberOfFrames and "
            f"PhotometricInterpretation call for {expected:,}"
        )
    decoder = get_decoder(file.header.file_meta.TransferSyntaxUID)
    options |= {"number_of_frames": 1, "view_only": options["photometric_interpretation"] != "YBR_FULL_422"}
    for _ in range(file.frame_count):
        if len(data := stream.read(frame_bytes)) < frame_bytes:
            return
        yield decoder.as_array(data, raw=True, **options)
