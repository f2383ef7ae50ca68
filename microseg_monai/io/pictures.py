"""PNG, JPEG, BMP and TIFF."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from microseg_monai.core.errors import reading
from microseg_monai.core.files import atomic
from microseg_monai.core.limits import refuse_oversized
from microseg_monai.core.scan import Storage
from microseg_monai.io.stored import StoredImage


def read_picture(path: Path, as_labels: bool = False) -> StoredImage:
    """A TIFF's pages are frames. With `as_labels`, each colour stays a value of its own."""
    with reading(path, "a picture"), Image.open(path) as picture:
        count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        refuse_oversized(path, (count, picture.height, picture.width), len(picture.getbands()))
        pages = ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]
        convert = _labels if as_labels else _grey
        pixels = np.stack([convert(ImageOps.exif_transpose(page)) for page in pages])
    return StoredImage(pixels, Storage("picture" if len(pixels) == 1 else "array"))


def _grey(picture: Image.Image) -> np.ndarray:
    deep = picture.mode.startswith(("I", "F"))
    return np.asarray(picture if deep else picture.convert("L"))


def _labels(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F", "L", "1")) and picture.mode != "LA":
        return np.asarray(picture)
    colours = np.asarray(picture.convert("RGBA"))
    red, green, blue = (colours[..., channel] * (colours[..., 3] > 0) for channel in range(3))
    if picture.mode == "P":
        # The index is the label, unless an optimiser has moved black away from index 0.
        indices, black = np.asarray(picture), (red | green | blue) == 0
        moved = black.any() and indices[black].min() > 0 and not black[indices == 0].any()
        return np.where(black, 0, indices.astype(np.int32) + 1) if moved else indices
    if not (red | green | blue).any() and not colours[..., 3].all():
        return (colours[..., 3] > 0).view(np.uint8)  # black, painted on a transparent layer
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red
    return red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue


def write_picture(path: Path, pixels: np.ndarray) -> None:
    with atomic(path) as partial:
        Image.fromarray(pixels).save(partial, compress_level=1)
