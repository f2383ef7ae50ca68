"""Sizes far beyond any real sweep, checked from headers before a pixel is decoded."""

import math
from collections.abc import Sequence
from zipfile import ZipFile

from microseg_monai.core.errors import InputError

MOST_FRAMES = 10_000
MOST_PIXELS = 25_000_000  # in a frame
MOST_SCAN_GB = 8
MOST_ZIP_GB = 100


def refuse_oversized(source: object, shape: Sequence[int], bytes_per_pixel: float) -> None:
    """`shape` is (frames, rows, columns)."""
    frames, rows, columns = map(int, shape)
    gigabytes = math.prod((frames, rows, columns)) * bytes_per_pixel / 1e9
    if frames > MOST_FRAMES:
        raise InputError(f"{source}: has {frames:,} frames, and the limit is {MOST_FRAMES:,}")
    if rows * columns > MOST_PIXELS:
        raise InputError(
            f"{source}: has frames of {columns:,} × {rows:,} pixels, and the limit is {MOST_PIXELS:,} each"
        )
    if gigabytes > MOST_SCAN_GB:
        raise InputError(f"{source}: would unpack to {gigabytes:,.1f} GB, and the limit is {MOST_SCAN_GB} GB a scan")


def refuse_oversized_zip(source: object, archive: ZipFile) -> None:
    gigabytes = sum(member.file_size for member in archive.infolist()) / 1e9
    if gigabytes > MOST_ZIP_GB:
        raise InputError(f"{source}: would unpack to {gigabytes:,.0f} GB, and the limit is {MOST_ZIP_GB} GB a zip")
