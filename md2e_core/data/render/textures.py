"""Tiling grey patterns, each blurred to several levels for surfaces seen from afar."""

from functools import cache

import cv2
import numpy as np

SIZE, LEVELS, VARIANTS = 128, 7, 6
PATTERNS = ("plain", "grain", "blotch", "wood", "planks", "tiles", "bricks", "windows", "print")


def noise(
    rng: np.random.Generator, slope: float, stretch: float = 1.0, size: int = SIZE
) -> np.ndarray:
    """Tiling (size, size) noise of unit variance, whose amplitude falls as frequency ** -slope."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], stretch * np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((size, size))) / frequency**slope)
    return np.asarray(field / field.std(), np.float32)


def _cells(
    rng: np.random.Generator, rows: int, columns: int, stagger: float
) -> tuple[np.ndarray, ...]:
    """A grid: a random value for each cell, and each pixel's place within its cell."""
    y, x = np.mgrid[:SIZE, :SIZE] / SIZE
    row, down = np.divmod(y * rows, 1)
    column, across = np.divmod(x * columns + stagger * row, 1)
    return rng.random((rows, columns))[row.astype(int), column.astype(int) % columns], down, across


def _pattern(name: str, rng: np.random.Generator) -> np.ndarray:
    """0 shows a material's first colour and 1 its second."""
    if name == "plain":
        return 0.08 + 0.03 * noise(rng, 1.8)
    if name == "grain":
        return 0.3 + 0.16 * noise(rng, rng.uniform(0.4, 1.1))
    if name == "blotch":
        return 0.5 + 0.35 * noise(rng, rng.uniform(0.9, 1.5))
    if name == "wood":
        return 0.35 + 0.2 * noise(rng, 1.1, 12)
    if name == "print":
        return np.asarray(_cells(rng, 4, 3, 0.3)[0] * (noise(rng, 1.7) > 0))
    if name == "windows":
        shade, down, across = _cells(rng, 4, 4, 0)
        glass = (abs(down - 0.55) < rng.uniform(0.2, 0.33)) & (
            abs(across - 0.5) < rng.uniform(0.17, 0.46)
        )
        glass &= abs(across - 0.5) > 0.02
        return np.where(
            glass, 0.75 + 0.25 * shade, 0.1 + 0.05 * noise(rng, 1) + 0.2 * (down < 0.05)
        )
    rows, columns, stagger = {"planks": (8, 1, 0.375), "tiles": (4, 4, 0), "bricks": (16, 5, 0.5)}[
        name
    ]
    shade, down, across = _cells(rng, rows, columns, stagger)
    joint = (down < rows / SIZE) | (across < columns / SIZE)
    return np.where(joint, 0.9, 0.1 + 0.35 * shade + 0.07 * noise(rng, 1, rows / columns))


@cache
def texture_bank() -> np.ndarray:
    """Float32 (patterns * variants, LEVELS, SIZE, SIZE)."""
    rng = np.random.default_rng(0)
    patterns = [_pattern(name, rng).clip(0, 1) for name in PATTERNS for _ in range(VARIANTS)]
    levels = [
        [
            cv2.resize(
                cv2.resize(pattern, (SIZE >> level,) * 2, interpolation=cv2.INTER_AREA), (SIZE,) * 2
            )
            for level in range(LEVELS)
        ]
        for pattern in patterns
    ]
    return np.array(levels, np.float32)
