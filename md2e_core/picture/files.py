"""Reading and writing picture files, within the size limit."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps
from pillow_heif import register_heif_opener

from md2e_core.errors import InputError
from md2e_core.picture.bit_depth import BitDepth

MAX_PIXELS = 8192 * 8192
MAX_SIDE = 16384
MIN_SIDE = 16
MAX_ASPECT = 8
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
PICTURE_SUFFIXES |= {".heic", ".heif", ".avif"}

register_heif_opener(thumbnails=False, depth_images=False)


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


@contextmanager
def opened(source: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """A picture whose header alone is read. What goes wrong with it becomes an InputError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        with image:
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError("it is not a picture in a known format") from error
    except Exception as error:  # Each of Pillow's plug-ins has its own ways to fail.
        raise InputError(str(error).strip() or "it is damaged") from error


def read_pixels(
    source: Path | bytes, upright: bool = True, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """uint8 or uint16, grey (H, W) or RGB. The size is checked before any pixel is decoded."""
    with opened(source) as image:
        check_size(*image.size, max_pixels)
        if image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B"):
            # Pillow keeps only the high byte, which is nearly empty in a sensor's 10 bits.
            data = np.frombuffer(source if isinstance(source, bytes) else source.read_bytes(), "u1")
            flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
            bgr = cv2.imdecode(data, flags | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION))
            if bgr is None:
                raise InputError("it is damaged")
            return bgr[..., ::-1]
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise InputError("it holds floating-point values, not a photograph")
        if image.mode.startswith("I"):
            return np.asarray(image).astype(np.uint16)
        return np.asarray(image if image.mode in ("RGB", "L") else image.convert("RGB"))


def read_picture(
    source: Path | bytes, upright: bool = True, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """uint8 (H, W, 3) RGB."""
    pixels = BitDepth().to_8_bits(read_pixels(source, upright, max_pixels))
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write RGB (H, W, 3) or one channel (H, W), in the format of the suffix."""
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].data)


def to_uint16(depth: np.ndarray, units_per_metre: float = 1000) -> np.ndarray:
    """Metres to whole units. What is unknown or does not fit is 0, never wrapped or clipped."""
    units = depth * np.float32(units_per_metre) + np.float32(0.5)
    return np.where((units > 0) & (units < 65536), units, 0).astype(np.uint16)
