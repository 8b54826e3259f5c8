"""A rendered room to drive through: a doorway, chairs, low boxes and someone who crosses."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core import Camera
from md2e_core.data.render import places, things
from md2e_core.data.render.frames import OPTICAL_TO_WORLD
from md2e_core.data.render.library import Library
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer, View

SEED = 9000  # Not trained on.
DOORWAY, BOX, LENGTH = 0.8, 0.1, 8.0  # Metres.
RADIUS, HEIGHT = 0.15, 0.6  # The robot's.
HIT_FROM = 0.06  # Metres up. The robot drives over what is lower.
PERSON_RADIUS, PERSON_SPEED = 0.25, 0.8
CROSSING, NOTICED_AT, POLITE = 2.0, 1.9, 0.6  # Along the room; from there; from the robot.


class Place(NamedTuple):
    x: float
    y: float
    heading: float  # Radians left of +x.

    @property
    def matrix(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3] = cv2.Rodrigues(np.array([0, 0, self.heading]))[0]
        matrix[:2, 3] = self.x, self.y
        return matrix

    def after(self, way: float, turn: float) -> "Place":
        middle = self.heading + turn / 2
        x, y = self.x + way * math.cos(middle), self.y + way * math.sin(middle)
        return Place(x, y, self.heading + turn)


def mount_at(height: float, pitch: float) -> np.ndarray:
    """Of a camera that looks along x, and down by `pitch` radians."""
    mount = Place(0, 0, -math.pi / 2).matrix
    mount[:3, :3] = mount[:3, :3] @ cv2.Rodrigues(np.array([-pitch, 0, 0]))[0] @ OPTICAL_TO_WORLD
    mount[2, 3] = height
    return mount


def _furnish(scene: Scene, width: float) -> None:
    places.shell(scene, width, LENGTH, 2.5, (things.against_wall,), 4, litter=0)
    door, paint = scene.between(-0.8, 0.8), scene.paint()
    for side in (-1, 1):
        inner, outer = door + side * DOORWAY / 2, side * width / 2
        scene.box(((inner + outer) / 2, 0, 0), (abs(outer - inner), 0.1, 2.5), paint)
    scene.box((door, 0, 2.05), (DOORWAY, 0.1, 0.45), paint)
    for y in (-1.5, 1.2):  # A box on the straight way, and a chair beside it.
        x, side = door / 2 + scene.between(-0.15, 0.15), int(scene.rng.choice([-1, 1]))
        with scene.at(x, y, 0, scene.between(0, math.pi)):
            scene.box((0, 0, 0), (BOX, BOX, BOX), scene.material("plain print", 0.3))
        with scene.at(x + side * scene.between(0.45, 0.7), y, 0, scene.between(0, 2 * math.pi)):
            things.chair(scene)


class Course:
    def __init__(self, number: int, library: Library) -> None:
        scene, walker = (Scene(np.random.default_rng([SEED, number, n]), library) for n in (0, 1))
        self.rng, self.width = scene.rng, scene.between(4, 5)
        _furnish(scene, self.width)
        things.person(walker)
        self._room, self._walker, self._light = Renderer(scene), Renderer(walker), number
        self.start = Place(scene.between(-0.3, 0.3), -2.9, math.pi / 2 + scene.between(-0.3, 0.3))
        self.goal, self.person = (
            np.array([scene.between(-0.3, 0.3), 2.9]),
            np.array([-1.3, CROSSING]),
        )

    def walk(self, robot: Place, seconds: float) -> None:
        ahead = self.person + (PERSON_SPEED * seconds, 0)
        polite = math.dist(ahead, robot[:2]) > POLITE or ahead[0] > robot.x
        if robot.y > CROSSING - NOTICED_AT and ahead[0] < self.width / 2 - 0.5 and polite:
            self.person = ahead

    def clearance(self, x: float, y: float) -> float:
        """Metres to the nearest fixed thing at the robot's heights."""
        angles, heights = np.radians(np.arange(0, 360, 3)), np.arange(HIT_FROM, HEIGHT, 0.035)
        origins = np.column_stack(np.broadcast_arrays(x, y, heights))[:, None]
        ways = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        return float(self._room.cast(origins, ways).min())

    def touches(self, robot: Place) -> bool:
        person = math.dist(robot[:2], self.person) - PERSON_RADIUS
        return min(self.clearance(robot.x, robot.y), person) < RADIUS

    def depth(self, camera: Camera, pose: np.ndarray) -> np.ndarray:
        rays, lens = camera.rays() @ pose[:3, :3].T, pose[:3, 3]
        walker = self._walker.cast(lens - (*self.person, 0), rays)
        return np.asarray(np.minimum(self._room.cast(lens, rays), walker))

    def picture(self, camera: Camera, pose: np.ndarray) -> np.ndarray:
        """With a sensor's noise. Each half of the room has a lamp of its own."""
        lens, turn = pose[:3, 3], pose[:3, :3]
        rgb, depth, _ = self._rendered(
            self._room, camera, lens, turn, (0, math.copysign(2, lens[1]), 1.9)
        )
        lens = lens - (*self.person, 0)
        rays = camera.rays()[::2, ::2] @ turn.T
        shown = self._walker.cast(lens, rays) < depth[::2, ::2]
        if shown.any():
            left, _, width, _ = 2 * np.array(cv2.boundingRect(shown.view(np.uint8)))
            left, right = max(left - 8, 0), min(left + width + 8, camera.width)
            strip = camera.cropped(left, 0, right - left, camera.height)
            person = self._rendered(self._walker, strip, lens, turn, (0, -2, 1))
            in_front = person.depth < depth[:, left:right]
            rgb[:, left:right][in_front] = person.rgb[in_front]
        return np.asarray(self.rng.normal(rgb, 2).clip(0, 255).astype(np.uint8))

    def _rendered(
        self,
        renderer: Renderer,
        camera: Camera,
        lens: np.ndarray,
        turn: np.ndarray,
        lit_from: tuple[float, ...],
    ) -> View:
        renderer.rng = np.random.default_rng(self._light)  # The same light in every frame.
        return renderer.render(camera, lens, turn, np.array(lit_from, np.float32))
