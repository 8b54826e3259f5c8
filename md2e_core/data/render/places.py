"""Kinds of place. Each builds a scene, and returns the bounds of the camera's pose in it."""

from collections.abc import Callable, Sequence
from math import pi
from typing import NamedTuple

import numpy as np

from md2e_core.data.render import things
from md2e_core.data.render.meshes import bounds
from md2e_core.data.render.scene import Scene

Range = tuple[float, float]
Thing = Callable[[Scene], None]


class Viewpoints(NamedTuple):
    x: Range
    y: Range
    height: Range = (0.6, 2.0)  # Of cameras that are not a ground robot's.
    yaw: Range = (-0.6, 0.6)  # Zero looks along +y.
    pitch: Range = (-0.5, 0.1)
    low_share: float = 0.45  # Of cameras that are a ground robot's.


def _place(
    s: Scene, choices: Sequence[Thing], x: float, y: float, yaw: float | None = None
) -> None:
    with s.at(x, y, 0, s.between(0, 2 * pi) if yaw is None else yaw):
        choices[int(s.rng.integers(len(choices)))](s)


def _litter(s: Scene, width: float, length: float, density: float) -> None:
    """What a ground robot meets: rugs, tape, cables, and `density` small things a square metre."""
    for _ in range(round(min(width * length * density, 40))):
        with s.at(width * s.between(-0.48, 0.48), length * s.between(-0.48, 0.48)):
            if s.chance(0.05):
                size = (s.between(0.3, 2.2), s.between(0.3, 1.6), s.between(0.001, 0.008))
                s.box((0, 0, 0), size, s.material("grain print", 1.5))
            elif s.chance(0.05):
                with s.at(0, 0, 0, s.between(0, pi)):
                    tape = s.material(saturation=(0, 1), value=(0.1, 1))
                    s.box((0, 0, 0), (s.between(1, 5), s.between(0.02, 0.1), 0.0005), tape)
            elif s.chance(0.05):
                s.cable((0, 0, 0.01), (s.between(-1, 1), s.between(-1, 1), 0.3), 0.07, 0.008)
            else:
                _place(s, (things.small_thing,), 0, 0)


def shell(
    s: Scene,
    width: float,
    length: float,
    height: float,
    along_walls: Sequence[Thing],
    gap: float,
    litter: float = 1,
) -> int:
    """Floor, ceiling, lamps, and furnished walls with doors. Returns the floor's material."""
    floor = s.material(
        "planks planks tiles tiles grain grain plain",
        s.between(0.8, 2.2),
        (0.03, 0.13) if s.chance(0.7) else (0, 1),
        (0, s.between(0.05, 0.65)),
        (0.25, 0.9),
    )
    s.box((0, 0, -0.1), (width, length, 0.1), floor)
    s.box((0, 0, height), (width, length, 0.1), s.paint("plain tiles", 2.4))
    for y in np.arange(1.5 - length / 2, length / 2, 3.5):
        s.box(
            (0, y, height - 0.04),
            (0.6, 0.6, 0.04),
            s.material(saturation=(0, 0), value=(1, 1), glow=3),
        )
    paint, skirting = s.paint("plain plain plain grain bricks tiles"), s.wood()
    for quarter, (span, away) in enumerate([(width, length), (length, width)] * 2):
        with s.at(0, 0, 0, quarter * pi / 2), s.at(0, away / 2):
            s.box((0, 0.05, 0), (span, 0.1, height), paint)
            s.box((0, 0, 0), (span, 0.03, 0.09), skirting)
            for x in np.arange(s.between(0.6, 1.2) - span / 2, span / 2 - 0.5, 1.7):
                if s.chance(0.65):
                    _place(s, (things.door, things.wall_piece), x, 0, 0)
                if s.chance(1.7 / gap):
                    _place(s, along_walls, x + s.between(-0.5, 0.5), 0, 0)
    _litter(s, width, length, litter * s.between(0.1, 1.2))
    return floor


def room(s: Scene) -> Viewpoints:
    size = s.between(2.4, 5.5) if s.chance(0.7) else s.between(5, 13)
    width, length = size, size * s.between(1, 1.6)
    shell(s, width, length, s.between(2.35, 2.6 + size / 10), (things.against_wall,), 1.8)
    loose = (*[things.furniture] * 6, things.table, things.chair, things.carton, things.person)
    for _ in s.count(1, round(1 + width * length / 5)):
        _place(s, loose, width * s.between(-0.38, 0.38), length * s.between(-0.3, 0.4))
    return Viewpoints((-width / 3, width / 3), (-length * 0.42, 0), yaw=(-1.1, 1.1))


def corridor(s: Scene) -> Viewpoints:
    width, length = s.between(1.2, 3.2), s.between(8, 35)
    shell(s, width, length, s.between(2.4, 3), (things.against_wall,), 9)
    for _ in s.count(0, 3):
        _place(
            s, (things.person, things.carton), s.between(-0.4, 0.4), length * s.between(-0.4, 0.4)
        )
    return Viewpoints((-width / 4, width / 4), (-length * 0.45, length * 0.2), yaw=(-0.5, 0.5))


def landing(s: Scene) -> Viewpoints:
    """A floor that ends, in one step or in stairs, above a lower room."""
    width, length, edge = s.between(1.5, 6), s.between(7, 11), s.between(-1.5, 0)
    steps, rise = (1, s.between(0.1, 0.5)) if s.chance(0.45) else (len(s.count(2, 9)), 0.17)
    with s.at(0, 0, -steps * rise):
        floor = shell(s, width, length, 2.5 + steps * rise, (things.against_wall,), 5)
    floor = floor if s.chance(0.5) else s.material("planks tiles grain", 1.3, (0.03, 0.13))
    for number in range(steps):
        size = (width, length / 2 + edge + 0.28 * number, (steps - number) * rise)
        s.box((0, (size[1] - length) / 2, -steps * rise), size, floor)
    with s.at(0, (edge - length / 2) / 2):
        _litter(s, width, edge + length / 2, 0.4)
    return Viewpoints((-width / 3, width / 3), (edge - 1.8, edge - 0.3), (0.6, 1.3), low_share=0.75)


def world(s: Scene) -> Viewpoints:
    """One of the library's furnished worlds, whole."""
    if (mesh := s.model("world")) is None:
        return room(s)
    s.mesh(mesh)
    low, high = bounds(mesh)
    (x, y, _), (width, length, _) = (low + high) / 2, high - low
    # Some have no ceiling, and some floors are not meshes.
    s.box((x, y, -0.1), (width, length, 0.095), s.material("tiles grain planks", 2))
    s.box((x, y, min(high[2], 8) - 0.05), (width, length, 0.1), s.paint("plain tiles", 2.4))
    s.ground_below = 0.07
    return Viewpoints((low[0], high[0]), (low[1], high[1]), yaw=(-pi, pi))


def warehouse(s: Scene) -> Viewpoints:
    aisle, length = s.between(2, 4), s.between(14, 30)
    shell(s, aisle + 9, length, s.between(6, 8), (things.against_wall,), 9)
    uprights, beams = (s.material(saturation=(0.6, 0.9), value=(0.5, 0.9)) for _ in range(2))
    pallet = s.wood()
    for x in (-aisle / 2 - 0.55, aisle / 2 + 0.55):
        for y in np.arange(2 - length / 2, length / 2 - 3, 2.7):
            for side in (-0.52, 0.52):
                s.box((x + side, y, 0), (0.08, 0.08, 5), uprights)
                for z in (1.4, 2.9, 4.4):
                    s.box((x + side, y + 1.35, z), (0.05, 2.7, 0.1), beams)
            for z, along in (
                (z, along) for z in (0, 1.5, 3) for along in (0.7, 2) if s.chance(0.75)
            ):
                s.box((x, y + along, z), (1.1, 1.0, 0.14), pallet)
                for dx, dy in things.CORNERS:
                    with s.at(x + 0.28 * dx, y + along + 0.28 * dy, z + 0.14, x / abs(x) * -pi / 2):
                        things.carton(s)
    for _ in s.count(0, 3):
        _place(
            s,
            (things.person, things.carton),
            aisle * s.between(-0.4, 0.4),
            length * s.between(-0.2, 0.4),
        )
    return Viewpoints(
        (-aisle / 3, aisle / 3), (-length * 0.45, 0), (0.6, 3.0), (-0.4, 0.4), (-0.25, 0.15)
    )


def table_top(s: Scene) -> Viewpoints:
    shell(s, s.between(3, 6), s.between(3, 6), 2.6, (things.against_wall,), 2.2)
    things.table(s, round(s.between(4, 24)))
    if s.chance(0.5):  # As from a wrist, or above a bin.
        return Viewpoints((-0.3, 0.3), (-0.5, -0.1), (1.1, 1.7), pitch=(-1.55, -0.7), low_share=0)
    return Viewpoints((-0.3, 0.3), (-1.3, -0.5), (0.85, 1.5), pitch=(-0.8, -0.2), low_share=0)


def _ground(s: Scene) -> None:
    s.outdoors, s.ground_below = True, 0.15
    s.box(
        (0, 0, -1.02),
        (6000, 6000, 1),
        s.material("blotch grain", 4, (0.08, 0.3), (0.15, 0.6), (0.3, 0.65)),
    )
    for _ in s.count(0, 6):
        size = (s.between(200, 600), s.between(100, 200), s.between(30, 110))
        s.ball((s.between(-500, 500), s.between(350, 600), -size[2] / 2), size, s.leaves(90))


def street(s: Scene) -> Viewpoints:
    _ground(s)
    half, built = s.between(3.2, 8), s.between(0.1, 1)
    s.box(
        (0, 0, -0.1),
        (2 * half, 900, 0.1),
        s.material("grain", 3, saturation=(0, 0.08), value=(0.3, 0.6)),
    )
    white = s.material(saturation=(0, 0.05), value=(0.8, 0.95))
    for y in range(-9, 150, 9):
        s.box((0, y, 0), (0.13, 3, 0.003), white)
    paving = s.material("tiles grain", 2, (0.05, 0.12), (0, 0.15), (0.45, 0.7))
    roadside = (*[things.tree, things.pole] * 2, things.bush, things.person, things.outdoor_thing)
    for side in (-1, 1):
        with s.at(side * half, 0, 0, -side * pi / 2):  # +y now points away from the road.
            s.box((0, 1.25, 0), (900, 2.5, 0.12), paving)
            for along in np.arange(-10, 140, 14.0):
                if s.chance(built):
                    with s.at(-side * along, s.between(2.5, 9)):
                        things.building(s, s.between(9, 14))
                elif s.chance(0.5):
                    _place(s, (things.fence,), -side * along, 2.8, 0)
            for _ in s.count(5, 16):
                _place(s, roadside, -side * s.between(2, 90), s.between(0.4, 4), 0)
        for y in np.arange(5, 80, 6.0):
            if s.chance(0.3):
                _place(
                    s,
                    (things.car,),
                    side * float(s.rng.choice([half - 1, 1.7])),
                    y,
                    (side > 0) * pi,
                )
    for y in s.rng.uniform(10, 50, len(s.count(0, 3))):
        s.cable((-half - 9, y, 7), (half + 9, y + s.between(-5, 5), 7), 0.7, 0.04)
    yaw = 0.25 if s.chance(0.6) else 1.3
    return Viewpoints((-half / 2, half / 2), (-3, 25), (1.0, 2.4), (-yaw, yaw), (-0.15, 0.1), 0.25)


def open_ground(s: Scene) -> Viewpoints:
    _ground(s)
    scattered = (
        things.tree,
        things.tree,
        things.bush,
        things.fence,
        things.pole,
        things.car,
        things.person,
        things.outdoor_thing,
        things.outdoor_thing,
    )
    for _ in s.count(10, 35):
        away = s.between(1.3, 8) ** 2
        _place(s, scattered, away * s.between(-0.9, 0.9), away)
    for _ in s.count(0, 4):
        with s.at(s.between(-50, 50), s.between(20, 90), 0, s.between(-0.8, 0.8)):
            things.building(s, s.between(8, 25))
    return Viewpoints((-2, 2), (-3, 2), (0.6, 3.0), pitch=(-0.25, 0.2))


PLACES = (
    *(room, street, table_top, corridor, room, open_ground, world, room),
    *(room, street, table_top, warehouse, room, world, table_top, room),
)
BY_NAME = {place.__name__: place for place in (*PLACES, landing)}
