"""image_transport's `compressedDepth`: a 12-byte header, then a 16-bit picture as PNG or RVL."""

import struct

import numpy as np

from md2e_core.errors import InputError
from md2e_core.picture.files import check_size, read_pixels

HEADER = struct.Struct("<iff")  # A format's number, and the two constants of inverse depth.
SIZE = struct.Struct("<II")
PNG = b"\x89PNG"
LONGEST_NUMBER = 9  # Nibbles, for a run as long as the largest picture.


def stored_depth(kind: str, data: bytes, max_pixels: int) -> np.ndarray:
    """(H, W), as the Image held it before it was compressed. `kind` is the message's format."""
    inverse = kind.strip().lower().startswith("32fc1")
    if data.startswith(PNG) and not inverse:  # Through the plain compressed transport.
        data = bytes(HEADER.size) + data
    if len(data) < HEADER.size + SIZE.size or data.startswith(PNG):
        raise InputError("the compressed depth lacks its header")
    body = data[HEADER.size :]
    rvl = kind.strip().lower().endswith("rvl")
    units = _from_rvl(body, max_pixels) if rvl else read_pixels(body, False, max_pixels)
    if units.dtype != np.uint16 or units.ndim != 2:
        raise InputError("the compressed depth is not one channel of 16 bits")
    if not inverse:
        return units
    _, numerator, offset = HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(units > 0, numerator / (units.astype(np.float32) - offset), 0)


def _numbers(data: bytes) -> np.ndarray:
    """Each takes nibbles of three bits, the lowest first. A fourth bit says that more follow."""
    words = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.column_stack([words >> 4, words & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or lengths.max() > LONGEST_NUMBER:
        raise InputError("the RVL depth is damaged")
    starts = ends - lengths
    shifts = 3 * (np.arange(ends[-1]) - np.repeat(starts, lengths))
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << shifts, starts)


def _from_rvl(data: bytes, max_pixels: int) -> np.ndarray:
    """Wilson's 2017 code: how many zeros, how many values, and each value's step from the last."""
    width, height = SIZE.unpack_from(data)
    check_size(width, height, max_pixels)
    numbers, units = _numbers(data[SIZE.size :]), np.zeros(width * height, np.uint16)
    is_step, known = np.zeros(len(numbers), bool), np.zeros(len(units), bool)
    read = filled = 0
    while filled < len(units) and read + 2 <= len(numbers):
        zeros, count = numbers[read : read + 2].tolist()
        read, filled = read + 2 + count, filled + zeros + count
        is_step[read - count : read] = known[filled - count : filled] = True
    if filled != len(units) or read > len(numbers):
        raise InputError("the RVL depth is damaged or cut short")
    folded = numbers[is_step]
    units[known] = np.cumsum((folded >> 1) ^ -(folded & 1))
    return units.reshape(height, width)
