"""The floor as evidence: the plane that it has in depth, against the camera's known height."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera
from md2e_core.outputs.masking import MAYBE_SKY
from md2e_core.picture.upright import turn_matrix, turned, turned_camera
from md2e_core.scale.anchors import thinned, weighed
from md2e_core.scale.evidence import Anchor, AnchorStatus, Evidence, Step
from md2e_core.scale.plane import TOLERANCE, is_level, lowest_plane

GRID = 40  # Points tried along the longer side.
MIN_SHARE = 0.05
MAYBE_GROUND = 0.3
MEASUREMENTS = 12


class Floor(NamedTuple):
    points: np.ndarray  # (N, 3) on the floor, in the optical frame.
    plane: np.ndarray

    @property
    def height(self) -> float:
        """Of the camera, in the depth's own scale."""
        return float(1 / np.linalg.norm(self.plane))


def find_floor(depth: np.ndarray, camera: Camera, ground: np.ndarray | None = None) -> Floor | None:
    """The largest level plane with nothing beneath it, where `ground` does not rule it out."""
    stride = max(1, max(depth.shape) // GRID)
    grid = camera.unproject(depth, stride)
    points = grid[1:-1, 1:-1].reshape(-1, 3)
    normals = np.cross(grid[1:-1, 2:] - grid[1:-1, :-2], grid[2:, 1:-1] - grid[:-2, 1:-1])
    normals = normals.reshape(-1, 3)
    level = is_level(normals) & ((normals * points).sum(1) > 0)
    if ground is not None:
        level &= ~(ground[::stride, ::stride][1:-1, 1:-1].ravel() < MAYBE_GROUND)
    if (plane := lowest_plane(points, level, MIN_SHARE * len(points))) is None:
        return None
    return Floor(points[level & (np.abs(points @ plane - 1) < TOLERANCE)], plane)


def floor_evidence(step: Step) -> Iterator[Evidence]:
    if not (height := step.settings.camera_height) or step.frame.mount is not None:
        return
    prediction, rotation = step.frame.prediction, step.frame.rotation
    depth = np.where(prediction.sky > MAYBE_SKY, np.float32(np.nan), prediction.depth)
    camera = turned_camera(step.frame.camera.resized(*depth.shape[::-1]), rotation)
    floor = find_floor(turned(depth, rotation), camera, turned(prediction.ground, rotation))
    if floor is None:
        step.statuses["floor"] = AnchorStatus("no floor in view")
        return
    points = floor.points[thinned(len(floor.points), MEASUREMENTS)] * (height / floor.height)
    # A model that cannot tell ground may have found a table top.
    unchecked = bool(np.isnan(prediction.ground[0, 0]))
    yield from weighed(Anchor("floor", points @ turn_matrix(rotation)), step, alone=unchecked)
