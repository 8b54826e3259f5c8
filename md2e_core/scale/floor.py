"""Finding the floor in predicted depth."""

import math
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera

GRID = 40  # Points tried along the longer side.
TOLERANCE = 0.04  # Of the camera's height.
MAX_PITCH, MAX_ROLL = math.radians(50), math.radians(20)
MIN_SHARE, MAX_SHARE_BENEATH = 0.05, 0.04
BENEATH = 1.25  # Times the plane's distance from the camera.
_TRIPLES = np.random.default_rng(0).random((96, 3))


class Floor(NamedTuple):
    points: np.ndarray  # (N, 3) on the floor, in the optical frame.
    height: float  # Of the camera, in the depth's own scale.


def find_floor(depth: np.ndarray, camera: Camera) -> Floor | None:
    """The largest level plane with nothing beneath it. Beside a table, the floor shows beneath."""
    stride = max(1, max(depth.shape) // GRID)
    grid = camera.unproject(depth, stride)
    points = grid[1:-1, 1:-1].reshape(-1, 3)
    normals = np.cross(grid[1:-1, 2:] - grid[1:-1, :-2], grid[2:, 1:-1] - grid[:-2, 1:-1]).reshape(
        -1, 3
    )
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    total, level = len(points), _level(normals) & ((normals * points).sum(1) > 0)
    if level.sum() < MIN_SHARE * total:
        return None
    # Later rows are likelier to be floor, so they are drawn more often.
    a, b, c = points[level][(np.sqrt(_TRIPLES) * level.sum()).astype(int)].transpose(1, 0, 2)
    planes = np.cross(b - a, c - a)
    planes /= (planes * a).sum(1, keepdims=True) + 1e-12  # So that plane . point = 1.
    planes = planes[_level(planes)]
    heights = planes @ points.T
    # Far ground may slope away, so only nearby points count as beneath.
    near = points[:, 2] * np.linalg.norm(planes, axis=1, keepdims=True) < 12
    clear = ((heights > BENEATH) & near).sum(1) < MAX_SHARE_BENEATH * total
    support = (1 - np.square((heights[:, level] - 1) / TOLERANCE)).clip(0).sum(1) * clear
    if support.max(initial=0) < MIN_SHARE * total / 2:
        return None
    on_floor = points[level & (np.abs(heights[support.argmax()] - 1) < TOLERANCE)]
    weights = 1 / on_floor[:, 2:] ** 2  # Near floor is the best predicted.
    plane = np.linalg.lstsq(on_floor * weights, weights[:, 0], rcond=None)[0]
    return Floor(on_floor, float(1 / np.linalg.norm(plane))) if _level(plane[None])[0] else None


def _level(planes: np.ndarray) -> np.ndarray:
    x, y, z = planes.T
    return np.asarray((np.abs(x) < y * math.tan(MAX_ROLL)) & (np.abs(z) < y * math.tan(MAX_PITCH)))
