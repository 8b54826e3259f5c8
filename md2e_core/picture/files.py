"""Reading and writing picture files, within the size limit."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from md2e_core.errors import InputError

MAX_PIXELS = 8192 * 8192
MAX_SIDE = 16384
MIN_SIDE = 16
MAX_ASPECT = 8
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def check_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    if max(width, height) > MAX_SIDE or width * height > max_pixels:
        raise InputError(
            f"{width}x{height} is over the limit of {max_pixels / 1e6:.0f} megapixels and "
            f"{MAX_SIDE} pixels a side"
        )
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{width}x{height} is under the limit of {MIN_SIDE} pixels a side")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(f"{width}x{height} is over the aspect ratio limit of {MAX_ASPECT}:1")


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """uint16 to uint8. Sensors put 8 to 16 bits in such a word, and no header says how many."""
    bits = next(bits for bits in (8, 10, 12, 14, 16) if int(values.max()) < 1 << bits)
    return (values >> (bits - 8)).astype(np.uint8)


def read_picture(
    source: Path | bytes, upright: bool = True, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """uint8 (H, W, 3) RGB. The size is checked from the header, before any pixel is decoded."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        with image:
            check_size(*image.size, max_pixels)
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                raise InputError("it holds floating-point values, not a photograph")
            if image.mode.startswith("I"):
                return cv2.cvtColor(
                    to_8_bits(np.asarray(image).astype(np.uint16)), cv2.COLOR_GRAY2RGB
                )
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.UnidentifiedImageError as error:
        raise InputError("it is not a picture in a known format") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(str(error)) from error


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write RGB (H, W, 3) or one channel (H, W), in the format of the suffix."""
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].data)


def to_uint16(depth: np.ndarray, units_per_metre: float = 1000) -> np.ndarray:
    """Metres to whole units. What is unknown or does not fit is 0, never wrapped or clipped."""
    units = depth * np.float32(units_per_metre) + np.float32(0.5)
    return np.where((units > 0) & (units < 65536), units, 0).astype(np.uint16)
