"""sensor_msgs/Image and CompressedImage to arrays."""

import re
from typing import Any

import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.picture.files import check_size, read_picture, to_8_bits

MAX_PIXELS = 8192 * 4320  # 8K.
# Channels, and OpenCV's conversion to RGB.
COLOUR = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # ROS names a Bayer pattern from the first row; OpenCV's short names start at the second.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
PACKED_YUV = {"uyvy": cv2.COLOR_YUV2RGB_UYVY, "yuyv": cv2.COLOR_YUV2RGB_YUY2}
PLANAR_YUV = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
ALIASES = {
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
}


def stamp_seconds(message: Any) -> float:
    return float(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)


def _pixels(image: Any, rows: int, channels: int, kind: str) -> np.ndarray:
    """A (rows, width, channels) view that honours `step`, in this machine's byte order."""
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    data, row = np.frombuffer(image.data, np.uint8), image.width * channels * dtype.itemsize
    what = f"{image.width}x{image.height} {image.encoding}"
    if image.step < row:
        raise InputError(f"step is {image.step}, but a row of {what} takes {row} bytes")
    # Surplus bytes mean that `step` is wrong, and believing it would shear the picture.
    if not (rows - 1) * image.step + row <= len(data) < rows * image.step + min(rows, row):
        raise InputError(
            f"data has {len(data)} bytes, but {what} with step {image.step} takes "
            f"{rows * image.step}"
        )
    strides = (image.step, channels * dtype.itemsize, dtype.itemsize)
    return np.ndarray((rows, image.width, channels), dtype, data, strides=strides).astype(
        kind, copy=False
    )


def _decode_yuv(image: Any, encoding: str) -> np.ndarray:
    planar = encoding in PLANAR_YUV
    if image.width % 2 or (planar and image.height % 2):
        raise InputError(f"{encoding} needs an even size, not {image.width}x{image.height}")
    if planar:
        return cv2.cvtColor(_pixels(image, image.height * 3 // 2, 1, "u1"), PLANAR_YUV[encoding])
    return cv2.cvtColor(_pixels(image, image.height, 2, "u1"), PACKED_YUV[encoding])


def decode_image(message: Any) -> np.ndarray:
    """An Image or a CompressedImage as uint8 RGB (H, W, 3)."""
    if hasattr(message, "format"):
        return _decode_compressed(message)
    check_size(message.width, message.height, MAX_PIXELS)
    encoding = ALIASES.get(message.encoding.lower(), message.encoding.lower())
    if encoding in PACKED_YUV or encoding in PLANAR_YUV:
        return _decode_yuv(message, encoding)
    match = re.fullmatch(r"(\D+)(8|16)", encoding)
    if not match or match[1] not in COLOUR:
        raise InputError(
            f"the encoding {message.encoding[:40]!r} is not a known kind of photograph"
        )
    channels, conversion = COLOUR[match[1]]
    pixels = _pixels(message, message.height, channels, "u1" if match[2] == "8" else "u2")
    if match[2] == "16":
        pixels = to_8_bits(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_compressed(message: Any) -> np.ndarray:
    if "compressedDepth" in message.format:
        raise InputError("it is compressed depth, not a photograph")
    try:
        # CameraInfo describes the stored pixels, whatever an EXIF tag says.
        rgb = read_picture(bytes(message.data), upright=False, max_pixels=MAX_PIXELS)
    except InputError as error:
        raise InputError(
            f"the compressed image ({message.format[:40]!r}) is refused: {error}"
        ) from error
    # image_transport compresses a Bayer mosaic as if it were grey, and names it in `format`.
    if mosaic := re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format):
        return cv2.cvtColor(rgb[..., 0], COLOUR[mosaic[0]][1] or 0)
    return rgb


def decode_depth(image: Any, units_per_metre: float | None = None) -> np.ndarray:
    """A depth Image as float32 metres (H, W), NaN unknown. Units are REP 118's unless given."""
    check_size(image.width, image.height, MAX_PIXELS)
    kind, standard = {"16UC1": ("u2", 1000.0), "32FC1": ("f4", 1.0), "mono16": ("u2", None)}.get(
        image.encoding, ("", None)
    )
    scale = units_per_metre or standard
    if not kind or not scale:
        raise InputError(
            f"depth must be 16UC1 or 32FC1, or mono16 with a depth_scale, not {image.encoding!r}"
        )
    depth = np.divide(_pixels(image, image.height, 1, kind)[..., 0], scale, dtype=np.float32)
    return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(np.nan))
