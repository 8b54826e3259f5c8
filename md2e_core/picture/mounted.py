"""A camera's pixels as directions above a floor."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera
from md2e_core.errors import InputError


class Mounted(NamedTuple):
    """In a frame on the floor, with z up. Maps are float32 (h, w), and read-only."""

    origin: np.ndarray  # (3,): the lens.
    x: np.ndarray  # Of each pixel's ray, for one metre of depth.
    y: np.ndarray
    z: np.ndarray
    level: np.ndarray  # Its horizontal length.
    bearing: np.ndarray  # Radians left of the camera's heading.
    to_floor: np.ndarray  # The depth at which it meets the floor; +Inf if it does not.

    def points(self, cells: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """(N, 3): where these cells lie, at this map of depth."""
        chosen = depth[cells]
        ways = zip(self.origin, (self.x, self.y, self.z), strict=True)
        return np.array([start + chosen * way[cells] for start, way in ways]).T


def checked_pose(matrix: object, name: str) -> np.ndarray:
    pose = np.asarray(matrix, float)
    rigid = pose.shape == (4, 4) and np.isfinite(pose).all() and np.linalg.det(pose[:3, :3]) > 0
    if not rigid or np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() > 0.02:
        raise InputError(f"{name} must be a 4x4 matrix of a rotation and a translation")
    return pose


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, 3) points, through a (4, 4) transform."""
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def mounted(camera: Camera, mount: np.ndarray) -> Mounted:
    """`mount` is (4, 4), from the optical frame to the floor's."""
    return _mounted(camera, tuple(mount[:3].ravel().round(6)))


@lru_cache(maxsize=8)
def _mounted(camera: Camera, values: tuple[float, ...]) -> Mounted:
    mount = np.array(values, np.float32).reshape(3, 4)
    x, y, z = np.ascontiguousarray(np.moveaxis(camera.rays() @ mount[:, :3].T, -1, 0))
    ahead, left = mount[:2, 2]
    bearing = np.arctan2(y * ahead - x * left, x * ahead + y * left)
    to_floor = np.divide(mount[2, 3], -z, out=np.full_like(z, np.inf), where=z < -1e-4)
    return Mounted(mount[:, 3], x, y, z, np.hypot(x, y) + 1e-6, bearing, to_floor)
