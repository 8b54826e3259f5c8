"""Textures: tiling grey patterns, photographs, and materials cut from photographs."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

SIZE, VARIANTS, MAX_SIZE = 128, 6, 512
PATTERNS = ("plain", "grain", "blotch", "wood", "planks", "tiles", "bricks", "windows", "print")


class Texture(NamedTuple):
    size: int  # A power of two.
    texels: np.ndarray  # uint8 (N, 4): the square, then each halving of it down to one texel.


def texture_of(rgb: np.ndarray) -> Texture:
    size = min(MAX_SIZE, 1 << (max(rgb.shape[:2]) - 1).bit_length())
    level, levels = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), []
    for halvings in range(size.bit_length()):
        level = cv2.resize(level, (size >> halvings,) * 2, interpolation=cv2.INTER_AREA)
        levels.append(level.reshape(-1, 4))
    return Texture(size, np.concatenate(levels))


class Atlas:
    """A scene's textures in one array, so that one lookup serves every pixel."""

    def __init__(self, textures: Sequence[Texture]) -> None:
        distinct = {id(texture): texture for texture in textures}
        ends = np.cumsum([0, *(len(texture.texels) for texture in distinct.values())])
        starts = dict(zip(distinct, ends, strict=False))
        self.texels = np.concatenate([t.texels for t in distinct.values()]).view(np.uint32)[:, 0]
        self.starts = np.array([starts[id(texture)] for texture in textures], np.int32)
        self.sizes = np.array([texture.size for texture in textures], np.int32)

    def sample(self, which: np.ndarray, uv: np.ndarray, footprint: np.ndarray) -> np.ndarray:
        """Float32 (h, w, 3) in 0..1, bilinear. A pixel covers `footprint` of its texture."""
        full = self.sizes.take(which)
        level = np.log2(np.clip(footprint * full, 1, full)).astype(np.int32)
        size = full >> level
        start = self.starts.take(which) + (full * full - size * size) // 3 * 4
        x, y = ((uv[..., i] - np.floor(uv[..., i])) * size.astype(np.float32) - 0.5 for i in (0, 1))
        column, row = np.floor(x), np.floor(y)
        across, down = x - column, y - row
        left, right, top, bottom = (
            (whole.astype(np.int32) + step) & (size - 1)
            for whole in (column, row)
            for step in (0, 1)
        )

        def along(line: np.ndarray) -> np.ndarray:
            a, b = (
                self.texels.take(start + line * size + side)[..., None].view(np.uint8)
                for side in (left, right)
            )
            return cv2.blendLinear(a, b, 1 - across, across)

        rgba = cv2.blendLinear(along(top), along(bottom), 1 - down, down)
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB) * np.float32(1 / 255)


def material_from(photograph: np.ndarray, rng: np.random.Generator) -> Texture:
    """The most even of some patches, as of grass, cloth or wood, mirrored so that it tiles."""
    side = int(min(photograph.shape[:2]) * rng.uniform(0.2, 0.45))
    corners = rng.integers(0, np.subtract(photograph.shape[:2], side), (12, 2))
    patches = [photograph[y : y + side, x : x + side].astype(np.float32) + 8 for y, x in corners]

    def unevenness(patch: np.ndarray) -> float:
        coarse = cv2.resize(patch, (5, 5), interpolation=cv2.INTER_AREA).std((0, 1)).sum()
        return float((coarse + 3) / (patch.std((0, 1)).sum() + 1))

    patch = min(patches, key=unevenness)
    patch = patch / cv2.blur(patch, (side // 3 + 1,) * 2) * patch.mean((0, 1))
    tiled = cv2.copyMakeBorder(patch, 0, side, 0, side, cv2.BORDER_REFLECT)
    return texture_of(cv2.convertScaleAbs(tiled))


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
def pattern(name: str, variant: int) -> Texture:
    grey = _pattern(name, np.random.default_rng([PATTERNS.index(name), variant])).clip(0, 1)
    return texture_of(cv2.cvtColor(cv2.convertScaleAbs(grey, alpha=255), cv2.COLOR_GRAY2RGB))
