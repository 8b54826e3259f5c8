"""A scene under construction: triangles with materials. Metres, with z up."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.data.render.library import Library
from md2e_core.data.render.meshes import Mesh, face_normals, transformed
from md2e_core.data.render.textures import VARIANTS, Texture, material_from, pattern, texture_of
from md2e_core.picture.files import read_picture

Vector = Sequence[float]
# How often a photograph takes each pattern's place.
PHOTOGRAPHED = {"print": 0.9, "grain": 0.6, "blotch": 0.7, "wood": 0.3}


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


class Material(NamedTuple):
    first: np.ndarray  # The colour where the texture is 0, in 0..1 as on a screen.
    second: np.ndarray  # And where it is 1.
    texture: Texture
    tile: float  # Metres after which the texture repeats.
    glow: float = 0.0


class Surface(NamedTuple):
    triangles: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    material: int


class Scene:
    def __init__(self, rng: np.random.Generator, library: Library | None = None) -> None:
        self.rng, self.library = rng, library or Library()
        self.outdoors = False
        self.ground_below = 0.03  # What is level and lower than this is ground.
        self.surfaces: list[Surface] = []
        self.materials: list[Material] = []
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
        name = str(self.rng.choice(patterns.split()))
        first = np.array(colorsys.hsv_to_rgb(*(self.between(*r) for r in (hue, saturation, value))))
        second, tile = first * self.between(0.3, 0.7), tile * self.between(0.85, 1.2)
        if self.library.photographs and self.chance(PHOTOGRAPHED.get(name, 0)):
            return self._photographed(name, first, tile, glow)
        if name == "print":
            second = self.rng.random(3)
        elif name == "windows":
            second = np.array([0.8, 0.9, 1.1]) * self.between(0.08, 0.45)
        texture = pattern(name, int(self.rng.integers(VARIANTS)))
        return self._new(Material(first, second, texture, tile, glow))

    def _photographed(self, name: str, colour: np.ndarray, tile: float, glow: float) -> int:
        files = self.library.photographs
        photograph = read_picture(files[self.rng.integers(len(files))])
        if name == "print":
            return self._new(Material(np.zeros(3), np.ones(3), texture_of(photograph), tile, glow))
        texture, strength = material_from(photograph, self.rng), self.between(0.3, 1)
        tint = colour / (texture.texels[-1, :3] / 255 + 0.02)
        first = (1 - strength) * colour
        return self._new(Material(first, first + strength * tint, texture, tile, glow))

    def _new(self, material: Material) -> int:
        self.materials.append(material)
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
        normals = face_normals(triangles)
        x, y, z = np.moveaxis(triangles, -1, 0)
        sideways, _, level = np.abs(normals.T[..., None]) > 0.7
        uv = np.stack([np.where(sideways & ~level, y, x), np.where(level, y, -z)], -1)
        uv = uv / self.materials[material].tile + 0.5
        corners = np.repeat((normals @ self._turn.T)[:, None], 3, 1)
        self.surfaces.append(
            Surface(triangles @ self._turn.T + self._origin, corners, uv, material)
        )

    def model(self, kind: str) -> Mesh | None:
        """One of the library's, if it has any of this kind."""
        meshes = self.library.meshes.get(kind)
        return meshes[self.rng.integers(len(meshes))] if meshes else None

    def mesh(self, mesh: Mesh) -> None:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self._turn, self._origin
        tint = np.exp(self.rng.normal(-0.05, 0.1) + self.rng.normal(0, 0.04, 3))
        for triangles, normals, uv, colour, texture in transformed(mesh, matrix):
            if texture is None:
                colour = tint * (0.05 + 0.9 * colour)
                material = Material(colour, colour, pattern("plain", 0), 1)
            else:
                material = Material(np.zeros(3), tint, texture, 1)
            self.surfaces.append(Surface(triangles, normals, uv, self._new(material)))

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
