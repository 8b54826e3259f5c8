"""Decoding of the file forms that several data sets share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.sample import Truth
from md2e_core.errors import InputError
from md2e_core.picture.files import MAX_PIXELS, opened, read_picture

Intrinsics = tuple[float, float, float, float]  # fx, fy, cx, cy.


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is taken apart."""
    try:
        yield
    except Exception as error:  # NumPy, zipfile and h5py each have many ways to fail.
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not in the expected form: {fault}") from error


def read_fields(path: Path) -> list[list[str]]:
    """The words of each line that is neither empty nor a # comment."""
    lines = map(str.split, path.read_text(encoding="utf-8-sig").splitlines())
    return [words for words in lines if words and not words[0].startswith("#")]


def _check_pixels(path: Path, count: int) -> None:
    if count > MAX_PIXELS:
        raise InputError(f"{path} is over the limit of {MAX_PIXELS / 1e6:.0f} megapixels")


def read_units(path: Path) -> np.ndarray:
    """The stored numbers of a .npy, .npz (key `depth`), or 16-bit or floating-point picture.

    A small file may unpack to a huge one, so the size is checked first.
    """
    if path.suffix.lower() == ".npy":
        with parsing(path):
            mapped = np.load(path, mmap_mode="r")
        _check_pixels(path, mapped.size)
        return np.array(mapped).squeeze()
    if path.suffix.lower() == ".npz":
        with parsing(path), path.open("rb") as file, np.load(file) as archive:
            _check_pixels(path, max(entry.file_size for entry in archive.zip.infolist()) // 8)
            return np.asarray(archive["depth"]).squeeze()
    data = np.fromfile(path, np.uint8)
    with parsing(path), opened(path) as image:
        pixels = image.width * image.height
    _check_pixels(path, pixels)
    units = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if units is None:
        raise InputError(f"{path} is damaged or not a picture")
    if units.dtype == np.uint8:
        raise InputError(f"{path} has 8 bits a pixel, so it is a picture of depth, not depth")
    return units


def read_depth(path: Path, units_per_metre: float, sky: float | None = None) -> np.ndarray:
    """Float32 metres. Only the value `sky` becomes +Inf."""
    units = read_units(path)
    depth: np.ndarray = np.divide(units, units_per_metre, dtype=np.float32)
    if units.dtype.kind == "f":
        depth[np.isinf(depth)] = np.nan
    if sky is not None:
        depth[units == sky] = np.inf
    return depth


def camera_of(rgb: np.ndarray, intrinsics: Intrinsics | Camera | None) -> Camera | None:
    """Four numbers are at the picture's size. A Camera is a whole set's, at its published size."""
    height, width = rgb.shape[:2]
    if isinstance(intrinsics, Camera):
        # A copy of another shape has been cropped, and nothing says where.
        resized = width * intrinsics.height == height * intrinsics.width
        return intrinsics.resized(width, height) if resized else None
    return Camera(width, height, *intrinsics) if intrinsics else None


def read_stored(image: Path) -> np.ndarray:
    """Depth is registered to the stored pixels, whatever an EXIF tag says."""
    return read_picture(image, upright=False)


def read_pair(
    image: Path, depth: Callable[[], np.ndarray], intrinsics: Intrinsics | Camera | None = None
) -> Truth:
    rgb = read_stored(image)
    return Truth(rgb, depth(), camera_of(rgb, intrinsics))


def masked(depth: np.ndarray, valid: np.ndarray) -> np.ndarray:
    if valid.shape != depth.shape:
        raise InputError(f"its mask is {valid.shape}, but its depth is {depth.shape}")
    return np.where(valid != 0, depth, np.float32(np.nan))
