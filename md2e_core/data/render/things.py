"""Things of true size, each standing at the origin with its front towards -y.

Most come from the library. Made here are those whose size or thinness should vary freely.
"""

from itertools import product

import numpy as np

from md2e_core.data.render.meshes import bounds
from md2e_core.data.render.scene import Scene

CORNERS = tuple(product((-1, 1), repeat=2))


def _legs(s: Scene, width: float, depth: float, height: float, material: int) -> None:
    thickness = s.between(0.02, 0.06)
    for x, y in CORNERS:
        s.box(
            (x * (width / 2 - 0.03), y * (depth / 2 - 0.03), 0),
            (thickness, thickness, height),
            material,
        )


def _from_library(s: Scene, kind: str) -> bool:
    if mesh := s.model(kind):
        s.mesh(mesh)
    return bool(mesh)


def small_thing(s: Scene) -> None:
    if s.chance(0.8) and _from_library(s, "small"):
        return
    label = s.material("plain print", 0.2, saturation=(0, 0.9))
    if s.chance(0.4):
        s.cylinder((0, 0, 0), s.between(0.05, 0.1), s.between(0.08, 0.25), label)
    else:
        s.box((0, 0, 0), (s.between(0.08, 0.25), s.between(0.05, 0.2), s.between(0.03, 0.2)), label)


def furniture(s: Scene) -> None:
    if not _from_library(s, "furniture"):
        (shelf, chair, carton)[s.rng.integers(3)](s)


def against_wall(s: Scene, kind: str = "furniture") -> None:
    """With its back at y = 0."""
    mesh = s.model(kind)
    with s.at(0, -bounds(mesh)[1, 1] if mesh else -0.3):
        s.mesh(mesh) if mesh else furniture(s)


def person(s: Scene) -> None:
    if not _from_library(s, "person"):
        s.cylinder((0, 0, 0), 0.4, s.between(1.5, 1.9), s.material("grain print", 0.5))


def car(s: Scene) -> None:
    if mesh := s.model("vehicle"):
        width, length, _ = np.ptp(bounds(mesh), axis=0)
        with s.at(0, 0, 0, np.pi / 2 * (width > length)):
            s.mesh(mesh)
    else:
        s.box((0, 0, 0.2), (1.8, s.between(3.9, 4.8), 1.3), s.material(), 0.8)


def outdoor_thing(s: Scene) -> None:
    if not _from_library(s, "outdoor"):
        bush(s)


def scatter_small(s: Scene, width: float, depth: float, z: float, most: int) -> None:
    for _ in s.count(most // 3, most):
        with s.at(
            width * s.between(-0.42, 0.42), depth * s.between(-0.4, 0.4), z, s.between(0, 6.3)
        ):
            small_thing(s)


def chair(s: Scene) -> None:
    frame, seat = s.wood() if s.chance(0.5) else s.metal(), s.material("grain plain", 0.3)
    _legs(s, 0.44, 0.44, 0.43, frame)
    s.box((0, 0, 0.43), (0.45, 0.45, 0.04), seat)
    for x in np.linspace(-0.2, 0.2, s.rng.integers(2, 7)):
        s.rod((x, 0.2, 0.45), (x, 0.25, 0.86), 0.025, frame)
    back = s.between(0.06, 0.3)
    s.box((0, 0.24, 0.9 - back), (0.45, 0.035, back), seat)


def table(s: Scene, clutter: int = 6) -> None:
    width, depth = s.between(0.9, 1.8), s.between(0.65, 0.95)
    top = s.wood() if s.chance(0.4) else s.material("plain plain grain", 0.5)
    _legs(s, width, depth, 0.71, top if s.chance(0.5) else s.metal())
    s.box((0, 0, 0.71), (width, depth, 0.035), top)
    scatter_small(s, width, depth, 0.745, clutter)
    if s.chance(0.4):  # Monitor and keyboard.
        s.box((0, 0.22, 0.745), (0.06, 0.04, 0.15), s.dark())
        s.box((0, 0.2, 0.86), (0.53, 0.03, 0.32), s.dark())
        s.box(
            (0, -0.12, 0.745), (0.43, 0.13, 0.02), s.material("tiles", 0.075, saturation=(0, 0.05))
        )
        s.cable((0, 0.25, 0.9), (width / 2, depth / 2, 0.05), 0.2, 0.008)
    for _ in s.count(0, 3):
        side = s.rng.choice([-1, 1])
        with s.at(
            width * s.between(-0.4, 0.4),
            side * (depth / 2 + 0.15),
            0,
            s.rng.normal((side < 0) * np.pi, 0.3),
        ):
            chair(s)


def shelf(s: Scene) -> None:
    width, levels, frame = s.between(0.6, 1.2), s.rng.integers(3, 7), s.wood()
    for x in (-width / 2, width / 2):
        s.box((x, 0, 0), (0.02, 0.3, 0.35 * levels), frame)
    for z in 0.35 * np.arange(levels + 1):
        s.box((0, 0, z), (width, 0.3, 0.02), frame)
    covers = [s.material(saturation=(0, 0.8)) for _ in range(8)]
    for z in 0.35 * np.arange(levels) + 0.02:
        for x in np.arange(0.04 - width / 2, width * s.between(-0.4, 0.48), 0.035):
            s.box(
                (x, 0, z),
                (0.032, s.between(0.15, 0.24), s.between(0.18, 0.29)),
                int(s.rng.choice(covers)),
            )


def carton(s: Scene) -> None:
    size = (s.between(0.3, 0.6), s.between(0.3, 0.5), s.between(0.25, 0.5))
    s.box((0, 0, 0), size, s.material("plain", 1, (0.07, 0.1), (0.35, 0.55), (0.55, 0.8)))
    s.box((0.04, -size[1] / 2, 0.1), (0.15, 0.004, 0.1), s.paint("print", 0.1))


def door(s: Scene) -> None:
    if s.chance(0.5) and _from_library(s, "door"):
        return
    s.box((0, 0, 0), (1.0, 0.05, 2.1), s.paint())
    s.box((0, 0, 0), (0.86, 0.07, 2.03), s.wood() if s.chance(0.6) else s.paint())
    s.rod((0.25, -0.08, 1.03), (0.37, -0.08, 1.03), 0.02, s.metal())


def wall_piece(s: Scene) -> None:
    """A picture, a bright window, or something hung from the library."""
    if s.library.meshes.get("hung") and s.chance(0.3):
        with s.at(0, 0, s.between(1, 1.5)):
            return against_wall(s, "hung")
    width, height, window = s.between(0.5, 1.4), s.between(0.5, 1.2), s.chance(0.4)
    s.box((0, 0, 1.0), (width + 0.08, 0.04, height + 0.08), s.paint() if window else s.wood())
    face = (
        s.material("tiles print", 2.4, (0.5, 0.65), (0, 0.2), (0.9, 1), 2)
        if window
        else s.material("print", max(width, height))
    )
    s.box((0, 0, 1.04), (width, 0.05, height), face)


def tree(s: Scene) -> None:
    height, bark = s.between(3, 11), s.material("wood", 1, (0.05, 0.1), (0.2, 0.5), (0.15, 0.4))
    s.cylinder((0, 0, 0), height / 22, height * 0.8, bark, 0.4)
    leaves, bare = s.leaves(2.5), s.chance(0.12)
    for _ in range(14 if bare else 5):
        tip = (*s.rng.normal(0, height / 7, 2), height * s.between(0.5, 1))
        s.rod((0, 0, height * s.between(0.25, 0.5)), tip, height / 90, bark)
        if not bare:
            s.flakes(tip, (height / 4.5,) * 3, 500, height / 32, leaves)


def bush(s: Scene) -> None:
    size = s.between(0.5, 1.5)
    s.flakes((0, 0, size / 2), (size, size, size * 0.8), 800, size / 7, s.leaves(1))


def pole(s: Scene) -> None:
    """A street lamp or a road sign."""
    metal, lamp = s.metal(), s.chance(0.5)
    s.rod((0, 0, 0), (0, 0, 7 if lamp else 2.7), 0.14 if lamp else 0.06, metal)
    if lamp:
        s.rod((0, 0, 7), (0, -1.6, 7.3), 0.1, metal)
    else:
        s.rod(
            (0.04, 0, 2.4),
            (0.06, 0, 2.4),
            0.6,
            s.material("print", 0.8, saturation=(0.6, 1), value=(0.6, 0.9)),
        )


def fence(s: Scene) -> None:
    length, height, material = (
        s.between(3, 12),
        s.between(0.9, 1.8),
        s.wood() if s.chance(0.5) else s.metal(),
    )
    for x in np.arange(-length / 2, length / 2, s.between(0.15, 1.0)):
        s.box((x, 0, 0), (0.05, 0.04, height), material)
    for z in (0.25, height - 0.15):
        s.box((0, 0, z), (length, 0.03, 0.06), material)


def building(s: Scene, width: float) -> None:
    """Its front wall stands at y = 0."""
    if s.chance(0.5) and (mesh := s.model("building")):
        with s.at(0, bounds(mesh)[1, 1]):
            return s.mesh(mesh)
    height = 3.0 * len(s.count(1, 3 if s.chance(0.6) else 9))
    walls = s.material(
        "windows windows windows plain",
        12,
        (0, 0.15) if s.chance(0.8) else (0.5, 0.65),
        (0, 0.45),
        (0.4, 0.98),
    )
    s.box((0, 5, 0), (width, 10, height), walls)
    roof = s.material("bricks", 4, (0, 0.08), (0, 0.6), (0.2, 0.6))
    s.box(
        (0, 5, height),
        (width + 0.6, 10.6, float(s.rng.choice([0.3, 3.0]))),
        roof,
        s.between(0.2, 1),
    )
    with s.at(width * s.between(-0.3, 0.3), 0):
        door(s)
