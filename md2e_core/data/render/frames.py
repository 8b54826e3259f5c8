"""Rendered frames, and writing them in the index.csv form."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from md2e_core.camera import Camera
from md2e_core.data.render.places import PLACES, Viewpoints
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.picture.files import to_uint16, write_picture
from md2e_core.system.files import atomic, require_new

VIEWS_PER_SCENE = 2
FOV_RANGE = (30, 120)
SKY_VALUE = 65535
OPTICAL_TO_WORLD = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


class Rendered(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray  # Metres along z; +Inf sky.
    camera: Camera
    scene: str
    outdoors: bool
    height: float  # Of the camera above the ground, in metres.


def _pose(scene: Scene, bounds: Viewpoints) -> tuple[np.ndarray, np.ndarray]:
    x, y, height, yaw, pitch = (scene.between(*bound) for bound in bounds)
    turns = ((0, 0, yaw), (pitch * min(1, height), 0, 0), (0, scene.rng.normal(0, 0.04), 0))
    rotation = np.linalg.multi_dot([cv2.Rodrigues(np.array(turn, float))[0] for turn in turns])
    return np.array([x, y, height]), rotation @ OPTICAL_TO_WORLD


def rendered_frames(
    seed: int, count: int, width: int = 512, height: int = 384
) -> Iterator[Rendered]:
    for number in range(math.ceil(count / VIEWS_PER_SCENE)):
        scene, place = Scene(np.random.default_rng([seed, number])), PLACES[number % len(PLACES)]
        bounds = place(scene)
        renderer = Renderer(scene)
        for _ in range(min(VIEWS_PER_SCENE, count - number * VIEWS_PER_SCENE)):
            camera = Camera.from_fov(
                width, height, scene.rng.triangular(FOV_RANGE[0], 65, FOV_RANGE[1])
            )
            for _ in range(
                30
            ):  # Until the camera is neither inside something nor facing a bare wall.
                position, rotation = _pose(scene, bounds)
                probe = renderer.cast(position, camera.rays()[::16, ::16] @ rotation.T)[1]
                near, middle, far = np.percentile(np.minimum(probe, 1e3), (5, 50, 95))
                if near > 0.15 and middle > (3 if scene.outdoors else 0.6) and far > 1.5 * near:
                    break
            rgb, depth = renderer.render(camera, position, rotation)
            name = f"{place.__name__}_{seed}_{number}"
            yield Rendered(rgb, depth, camera, name, scene.outdoors, float(position[2]))


def write_frames(output: Path, seed: int, count: int, width: int = 512, height: int = 384) -> None:
    require_new(output)
    with atomic(output) as folder:
        folder.mkdir()
        rows = []
        frames = rendered_frames(seed, count, width, height)
        for number, frame in enumerate(tqdm(frames, "rendering", count, unit="frame")):
            image, depth, scale = (
                f"{number:06}.jpg",
                f"{number:06}.png",
                256 if frame.outdoors else 1000,
            )
            units = to_uint16(frame.depth, scale)
            units[units == SKY_VALUE] = 0
            units[np.isinf(frame.depth)] = SKY_VALUE
            write_picture(folder / image, frame.rgb)
            write_picture(folder / depth, units)
            rows.append(
                {
                    "image": image,
                    "depth": depth,
                    "depth_scale": scale,
                    "source": "rendered",
                    "scene": frame.scene,
                }
                | {name: round(getattr(frame.camera, name), 3) for name in ("fx", "fy", "cx", "cy")}
                | {"dense": 1, "sky_value": SKY_VALUE, "camera_height": round(frame.height, 3)}
            )
        with (folder / "index.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
