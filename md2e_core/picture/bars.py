"""Bars along a picture's sides: a letterbox, a border, or a decoder's filling for lost data."""

from typing import NamedTuple

import numpy as np

from md2e_core.picture.patches import coloured_like, is_photograph

WITHIN = 4  # Levels. Compression leaves a bar so uneven.
MAX_BLACK = 20  # Video's black is 16.
WHITE = (255, 255, 255)
# What is left of missing data: JPEG's grey, and zeros in YUV of limited and of full range.
FILLINGS = ((128, 128, 128), (0, 154, 0), (0, 135, 0))
BLOCK = 16  # Rows. A JPEG breaks off part way along a row of blocks.


class _Bar(NamedTuple):
    depth: int  # In pixels.
    colour: np.ndarray
    filling: bool

    def is_near(self, colour: object, within: int = WITHIN) -> bool:
        return bool(np.abs(self.colour - np.asarray(colour)).max() <= within)


def _from_each_side(values: np.ndarray) -> list[np.ndarray]:
    """Views whose first row is the top, bottom, left and right one."""
    across = values.swapaxes(0, 1)
    return [values, values[::-1], across, across[::-1]]


def _shares(rows: np.ndarray, colour: np.ndarray, within: int = WITHIN) -> np.ndarray:
    return np.asarray(coloured_like(np.ascontiguousarray(rows), colour, within).mean(1) / 255)


def _bar(rgb: np.ndarray, samples: np.ndarray, bottom: bool) -> _Bar | None:
    """The one that begins at the first row, ends in a straight edge, and may hold lettering."""
    low, colour, high = np.sort(samples[0], 0)[[4, samples.shape[1] // 2, -5]].astype(int)
    if (high - low).max() > 2 * WITHIN:
        return None
    filling = bottom and bool((np.abs(colour - FILLINGS).max(1) <= 1).any())
    shares = _shares(samples, colour, 1 if filling else WITHIN)
    end = int(np.argmax(shares < 0.5))
    whole = np.flatnonzero(shares[:end] > 0.95)
    pitch = len(rgb) / len(samples)
    if not len(whole) or (end - 1 - whole[-1]) * pitch > pitch + (BLOCK if filling else 1):
        return None
    # Find the very pixel, between the grid's rows.
    first = int((whole[-1] + 0.5) * pitch)
    near = rgb[first : int((end + 1) * pitch) + 1, :: max(1, rgb.shape[1] // 80)]
    depth = first + int(np.argmax(np.append(_shares(near, colour, 5 * WITHIN), 0) < 0.7))
    return _Bar(depth + BLOCK * filling, colour, filling)


def inside_bars(rgb: np.ndarray, samples: np.ndarray, grey: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of `rgb` that no bar takes. The others are a grid of its pixels."""
    views = zip(_from_each_side(rgb), _from_each_side(samples), strict=True)
    bars = [_bar(*view, bottom=side == 1) for side, view in enumerate(views)]
    height, width = rgb.shape[:2]
    top, bottom, left, right = depths = [bar.depth if bar else 0 for bar in bars]
    if any(depths):
        rows, columns = np.divide(grey.shape, (height, width))
        rest = grey[
            int(top * rows) : int((height - bottom) * rows),
            int(left * columns) : int((width - right) * columns),
        ]
        photograph = rest.size > 0 and is_photograph(rest)
        top, bottom, left, right = (
            bar.depth if bar and _is_no_surface(bar, bars[side ^ 1], photograph) else 0
            for side, bar in enumerate(bars)
        )
    return slice(top, max(top, height - bottom)), slice(left, max(left, width - right))


def _is_no_surface(bar: _Bar, opposite: _Bar | None, photograph: bool) -> bool:
    """A simulator's floor or sky is as flat and may end as straight, but has no twin."""
    twin = opposite and bar.is_near(opposite.colour)
    even = opposite and abs(bar.depth - opposite.depth) <= 2 + bar.depth / 20
    return bool(
        bar.colour.max() <= MAX_BLACK
        or (bar.filling and bar.colour[0] == 0)
        or (photograph and (bar.filling or bar.is_near(WHITE) or (twin and even)))
    )
