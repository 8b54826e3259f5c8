"""A scene under construction: triangles with materials. Metres, with z up."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from md2e_core.data.render.textures import PATTERNS, VARIANTS

Vector = Sequence[float]


@cache
def _lathe(profile: tuple[tuple[float, float], ...], sides: int) -> np.ndarray:
    """(N, 3, 3) triangles: the (radius, z) profile turned about z."""
    angle = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    radius, z = np.array(profile).T[..., None]
    grid = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)


def _prism(radius: float, sides: int, taper: float = 1.0) -> np.ndarray:
    return _lathe(((0, 0), (radius, 0), (radius * taper, 1), (0, 1)), sides)


_BALL = _lathe(
    tuple((math.sin(a) / 2, (1 - math.cos(a)) / 2) for a in np.linspace(0, np.pi, 9)), 14
)


class Scene:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.outdoors = False
        self.triangles: list[np.ndarray] = []
        self.material_of: list[int] = []
        self.materials: list[list[float]] = []  # Two colours, texture, metres a tile, glow.
        self.lamps: list[Vector] = []
        self._turn, self._origin = np.eye(3), np.zeros(3)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def count(self, low: int, high: int) -> range:
        return range(self.rng.integers(low, high + 1))

    def material(
        self,
        patterns: str = "plain",
        tile: float = 1.0,
        hue: Vector = (0, 1),
        saturation: Vector = (0, 0.5),
        value: Vector = (0.15, 0.9),
        glow: float = 0.0,
    ) -> int:
        """A new material: one of the space-separated `patterns`, in a colour from the ranges."""
        pattern = str(self.rng.choice(patterns.split()))
        first = np.array(colorsys.hsv_to_rgb(*(self.between(*r) for r in (hue, saturation, value))))
        second = first * self.between(0.3, 0.7)
        if pattern == "print":
            second = self.rng.random(3)
        elif pattern == "windows":
            second = np.array([0.8, 0.9, 1.1]) * self.between(0.08, 0.45)
        texture = PATTERNS.index(pattern) * VARIANTS + int(self.rng.integers(VARIANTS))
        self.materials.append(
            [*first**2.2, *second**2.2, texture, tile * self.between(0.85, 1.2), glow]
        )
        return len(self.materials) - 1

    def wood(self) -> int:
        return self.material("wood", 0.8, (0.04, 0.11), (0.3, 0.7), (0.3, 0.85))

    def metal(self) -> int:
        return self.material(saturation=(0, 0.08), value=(0.1, 0.7))

    def dark(self) -> int:
        return self.material(saturation=(0, 0.15), value=(0.06, 0.2))

    def paint(self, patterns: str = "plain", tile: float = 1.2) -> int:
        return self.material(
            patterns, tile, (0, 0.2) if self.chance(0.7) else (0, 1), (0, 0.25), (0.65, 0.95)
        )

    def leaves(self, tile: float) -> int:
        return self.material("blotch", tile, (0.13, 0.33), (0.35, 0.75), (0.25, 0.6))

    @contextmanager
    def at(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> Iterator[None]:
        """Build in a frame moved to this point and turned about z."""
        saved = self._turn, self._origin
        self._origin = self._origin + self._turn @ (x, y, z)
        self._turn = self._turn @ cv2.Rodrigues(np.array([0, 0, yaw], float))[0]
        yield
        self._turn, self._origin = saved

    def _add(self, triangles: np.ndarray, material: int) -> None:
        self.triangles.append(triangles @ self._turn.T + self._origin)
        self.material_of.append(material)

    def box(self, base: Vector, size: Vector, material: int, taper: float = 1.0) -> None:
        """`base` is the middle of the underside, here and below."""
        self._add(_prism(math.sqrt(0.5), 4, taper) * size + base, material)

    def cylinder(
        self, base: Vector, width: float, height: float, material: int, taper: float = 1.0
    ) -> None:
        self._add(_prism(0.5, 16, taper) * (width, width, height) + base, material)

    def ball(self, base: Vector, size: Vector, material: int) -> None:
        self._add(_BALL * size + base, material)

    def rod(self, start: Vector, end: Vector, width: float, material: int) -> None:
        along = np.subtract(end, start)
        side = np.cross(along, (0.31, 0.53, 0.79))
        across = np.stack([side, np.cross(along, side)])
        across *= width / np.linalg.norm(across, axis=1, keepdims=True)
        self._add(_prism(0.5, 10) @ np.vstack([across, along]) + start, material)

    def cable(self, start: Vector, end: Vector, sag: float, width: float) -> None:
        share = np.linspace(0, 1, 8)[:, None]
        points = start + share * np.subtract(end, start) - 4 * share * (1 - share) * (0, 0, sag)
        material = self.dark()
        for here, there in zip(points, points[1:], strict=False):
            self.rod(here, there, width, material)

    def flakes(
        self, centre: Vector, spread: Vector, count: int, size: float, material: int
    ) -> None:
        """Loose triangles that fill an ellipsoid, for foliage."""
        direction = self.rng.standard_normal((count, 1, 3))
        direction *= self.rng.random((count, 1, 1)) ** 0.4 / np.linalg.norm(
            direction, axis=2, keepdims=True
        )
        self._add(
            centre + direction * spread + self.rng.uniform(-size, size, (count, 3, 3)), material
        )
