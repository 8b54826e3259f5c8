"""Rendered frames, from cameras placed as robots and people hold them."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from md2e_core.camera import Camera
from md2e_core.data.index_writer import write_index
from md2e_core.data.render.library import Library
from md2e_core.data.render.places import PLACES, Viewpoints
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.data.sample import Truth

VIEWS_PER_SCENE = 5
FOVS = (28, 68, 120)  # The least, likeliest and most, in degrees.
LOW_HEIGHTS = (0.05, 0.6)
CLOSE_SHARE, CLOSE_RANGES = 0.11, (0.1, 1.0)  # Of cameras that have come up to what is ahead.
OPTICAL_TO_WORLD = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
Place = Callable[[Scene], Viewpoints]


class Rendered(NamedTuple):
    truth: Truth
    scene: str
    height: float  # Of the camera above the ground, in metres.


def _pose(scene: Scene, bounds: Viewpoints, low: bool) -> tuple[np.ndarray, np.ndarray]:
    x, y, height, yaw, pitch = (scene.between(*bound) for bound in bounds[:5])
    if low:
        height, pitch = math.exp(scene.between(*np.log(LOW_HEIGHTS))), scene.rng.normal(-0.13, 0.17)
    turns = ((0, 0, yaw), (pitch, 0, 0), (0, scene.rng.normal(0, 0.03), 0))
    rotation = np.linalg.multi_dot([cv2.Rodrigues(np.array(turn, float))[0] for turn in turns])
    return np.array([x, y, height]), rotation @ OPTICAL_TO_WORLD


def _viewpoint(
    renderer: Renderer, bounds: Viewpoints, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    scene = renderer.scene
    low, close = scene.chance(bounds.low_share), not scene.outdoors and scene.chance(CLOSE_SHARE)
    for _ in range(60):  # Until the camera is neither inside something nor outside the building.
        position, rotation = _pose(scene, bounds, low)
        rays = camera.rays()[::16, ::16] @ rotation.T
        if close:
            ahead = rotation[:, 2] * (1, 1, not low)
            gap = math.exp(scene.between(*np.log(CLOSE_RANGES)))
            position += ahead * np.clip(renderer.cast(position, ahead[None])[0] - gap, 0, 20)
        probe = renderer.cast(position, rays)
        around = renderer.cast(position, scene.rng.normal(size=(32, 3)))
        near, far = np.percentile(np.minimum(probe, 1e3), (2, 95))
        enclosed = scene.outdoors or np.isfinite(probe).mean() > 0.97
        if enclosed and around.max() > 1.5 and near > 0.05 and (close or far > 1.3 * near):
            break
    return position, rotation


def rendered_frames(
    seed: int,
    count: int,
    width: int = 512,
    height: int = 384,
    library: Library | None = None,
    places: Sequence[Place] = PLACES,
) -> Iterator[Rendered]:
    for number in range(math.ceil(count / VIEWS_PER_SCENE)):
        scene = Scene(np.random.default_rng([seed, number]), library)
        bounds = (place := places[number % len(places)])(scene)
        renderer = Renderer(scene)
        for _ in range(min(VIEWS_PER_SCENE, count - number * VIEWS_PER_SCENE)):
            camera = Camera.from_fov(width, height, scene.rng.triangular(*FOVS))
            position, rotation = _viewpoint(renderer, bounds, camera)
            rgb, depth, ground = renderer.render(camera, position, rotation)
            if not scene.outdoors:  # A gap in a wall shows no sky.
                depth[np.isinf(depth)] = np.nan
            truth = Truth(rgb, depth, camera, ground.astype(np.float32))
            if np.isfinite(depth).any():
                yield Rendered(truth, f"{place.__name__}_{seed}_{number}", float(position[2]))


def write_frames(
    output: Path,
    seed: int,
    count: int,
    width: int = 512,
    height: int = 384,
    library: Library | None = None,
    places: Sequence[Place] = PLACES,
) -> None:
    frames = rendered_frames(seed, count, width, height, library, places)
    rows = (
        (truth, {"source": "rendered", "scene": scene, "dense": 1, "camera_height": round(z, 3)})
        for truth, scene, z in tqdm(frames, "rendering", count, unit="frame")
    )
    write_index(output, rows)
