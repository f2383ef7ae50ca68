"""Bring any stored range to 8-bit grey, with one scale for a whole sweep."""

import cv2
import numpy as np

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Frames

_OVERSHOOT = 1.25  # resampling rings a little past a range's ends


def to_uint8(pixels: np.ndarray, source: object, depths: tuple[int, ...] = (10, 12, 14)) -> Frames:
    """The range is the smallest of 0-1 (floats only), 8 bits, `depths` and 16 bits that holds the values."""
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{source}: pixels of type {pixels.dtype} are not grey levels")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{source}: has NaN or infinite pixels")
    if low < -(_OVERSHOOT - 1) * high or high >= 2**16:
        raise InputError(
            f"{source}: values from {low:g} to {high:g} are not B-mode grey levels (0 to 1, or 8 to 16 bits). "
            "Give the scan as it was before any normalisation."
        )
    floating = pixels.dtype.kind == "f"
    if floating and high <= _OVERSHOOT:
        scale, rounding = 255.0, 0.5
    elif high < 256 * (_OVERSHOOT if floating else 1):
        scale, rounding = 1.0, 0.5
    else:
        # Dropping low bits undoes both ways of widening: shifting, and stretching 255 to the top.
        scale, rounding = next(2.0 ** (8 - bits) for bits in (*depths, 16) if high < 2**bits), 0.0
    frames = np.empty(pixels.shape, np.uint8)
    for index, frame in enumerate(pixels):
        frames[index] = np.clip(frame * np.float32(scale) + np.float32(rounding), 0, 255)
    return frames


def luminance(colour: np.ndarray) -> np.ndarray:
    """Of (..., columns, RGB or RGBA). Three equal channels give that channel exactly."""
    if colour.dtype not in (np.uint8, np.uint16):
        colour = colour.astype(np.float32)
    flat = np.ascontiguousarray(colour[..., :3]).reshape(-1, colour.shape[-2], 3)
    return cv2.cvtColor(flat, cv2.COLOR_RGB2GRAY).reshape(colour.shape[:-1])
