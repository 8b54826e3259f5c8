"""sensor_msgs/Image and CompressedImage to arrays."""

import re
from typing import Any

import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.messages.compressed_depth import stored_depth
from md2e_core.picture.bit_depth import BitDepth
from md2e_core.picture.files import check_size, read_pixels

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
    "uyvy422": "uyvy",
    "yuyv422": "yuyv",
    "yuy2": "yuyv",
    "rgb24": "rgb8",
    "bgr24": "bgr8",
    "gray8": "mono8",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
}
# Each encoding of depth: its numbers, and its units per metre in REP 118.
DEPTHS = {"16uc1": ("u2", 1000.0), "32fc1": ("f4", 1.0), "mono16": ("u2", None)}
# A JPEG's first marker and a table or JFIF, EXIF or AVI1 segment; or a PNG's signature.
FILE_START = re.compile(
    rb"\xff\xd8\xff([\xe0\xe1]..[JEA][FxV]|[\xdb\xc0\xc4\xfe][\0\1])|\x89PNG\r\n", re.S
)


def stamp_seconds(message: Any) -> float:
    return float(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)


def _encoding(image: Any) -> str:
    """An Image's encoding or, of a CompressedImage, the one that it was made from."""
    named = image.format.partition(";")[0] if hasattr(image, "format") else image.encoding
    return str(ALIASES.get(name := named.strip().lower(), name))


def is_depth(image: Any) -> bool:
    compressed = "compresseddepth" in getattr(image, "format", "").lower()
    return compressed or _encoding(image) in ("16uc1", "32fc1")


def _pixels(image: Any, rows: int, channels: int, kind: str) -> np.ndarray:
    """A (rows, width, channels) view that honours `step`, in this machine's byte order."""
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    data, row = np.frombuffer(image.data, np.uint8), image.width * channels * dtype.itemsize
    what, step = f"{image.width}x{image.height} {image.encoding}", image.step
    # Drivers leave it 0, or give the width, the whole length, or the length over the height.
    if len(data) == rows * row and step in (0, image.width, len(data), len(data) // image.height):
        step = row
    if step < row:
        raise InputError(f"step is {step}, but a row of {what} takes {row} bytes")
    # Surplus bytes mean that `step` is wrong, and believing it would shear the picture.
    if not (rows - 1) * step + row <= len(data) < rows * step + min(rows, row):
        raise InputError(
            f"data has {len(data)} bytes, but {what} with step {step} takes {rows * step}"
        )
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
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


def decode_image(message: Any, bits: BitDepth | None = None) -> np.ndarray:
    """An Image or a CompressedImage as uint8 RGB (H, W, 3). `bits` is its camera's."""
    bits, encoding = bits or BitDepth(), _encoding(message)
    if hasattr(message, "format"):
        if is_depth(message):
            raise InputError("it is compressed depth, not a photograph")
        return _decode_file(message.data, message.format.lower(), bits)
    if FILE_START.match(bytes(message.data[:16])):  # A webcam's MJPEG, passed on undecoded.
        return _decode_file(message.data, "", bits)
    check_size(message.width, message.height, MAX_PIXELS)
    if encoding in PACKED_YUV or encoding in PLANAR_YUV:
        return _decode_yuv(message, encoding)
    match = re.fullmatch(r"(\D+)(8|10|12|14|16)", encoding)
    if not match or match[1] not in COLOUR:
        raise InputError(
            f"the encoding {message.encoding[:40]!r} is not a known kind of photograph"
        )
    channels, conversion = COLOUR[match[1]]
    pixels = _pixels(message, message.height, channels, "u1" if match[2] == "8" else "u2")
    if pixels.itemsize == 2:  # Alpha may fill its word, whatever the colours do.
        pixels = bits.to_8_bits(pixels[..., :3])
        conversion = COLOUR[match[1].removesuffix("a")][1]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_file(data: Any, kind: str, bits: BitDepth) -> np.ndarray:
    """`kind` is image_transport's: the first encoding, and after a semicolon the stored one."""
    try:
        # CameraInfo describes the stored pixels, whatever an EXIF tag says.
        pixels = bits.to_8_bits(read_pixels(bytes(data), upright=False, max_pixels=MAX_PIXELS))
    except InputError as error:
        raise InputError(f"the compressed image ({kind[:40]!r}) is refused: {error}") from error
    first, semicolon, stored = kind.strip().partition(";")
    if pixels.ndim == 2:
        # A mosaic is stored as if it were grey, unless it was converted to true grey first.
        mosaic = "mono" not in stored and re.match(r"bayer_(rggb|bggr|gbrg|grbg)", first)
        return cv2.cvtColor(pixels, COLOUR[mosaic[0] if mosaic else "mono"][1] or 0)
    # OpenCV's writer takes any array for BGR, so one that was RGB is stored with the two swapped.
    swapped = semicolon and first.startswith(("rgb", "bgr")) and "compressed bgr" not in stored
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if swapped else pixels


def decode_depth(image: Any, units_per_metre: float | None = None) -> np.ndarray:
    """Depth, raw or compressed, as float32 metres (H, W), NaN unknown. Units are REP 118's."""
    kind, standard = DEPTHS.get(encoding := _encoding(image), ("", None))
    scale = units_per_metre or standard
    if not kind or not scale:
        raise InputError(
            f"depth must be 16UC1 or 32FC1, or mono16 with a depth_scale, not {encoding[:40]!r}"
        )
    if hasattr(image, "format"):
        units = stored_depth(image.format, bytes(image.data), MAX_PIXELS)
    else:
        check_size(image.width, image.height, MAX_PIXELS)
        units = _pixels(image, image.height, 1, kind)[..., 0]
    with np.errstate(invalid="ignore", over="ignore"):
        depth = np.divide(units, scale, dtype=np.float32)
    return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(np.nan))
