"""The camera's motion between two pictures, from tracked corners and their depth in the first."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.camera import Camera

CORNERS, MIN_CORNERS, MIN_RIGID_SHARE = 120, 8, 0.25
TRACKING_NOISE = 0.3  # Pixels.


class Motion(NamedTuple):
    turn: np.ndarray  # (3,): a small rotation vector, applied to points.
    shift: np.ndarray  # (3,), in the depth's own scale.
    advance_deviation: float  # Of the shift along z.
    rigid_share: float  # Of the corners, those that moved with it.

    def moved(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points @ cv2.Rodrigues(self.turn)[0].T + self.shift)


def at(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The nearest value for each of (N, 2) columns and rows."""
    columns, rows = np.rint(pixels).astype(int).T
    return np.asarray(values[rows.clip(0, len(values) - 1), columns.clip(0, values.shape[1] - 1)])


def _followed(a: np.ndarray, b: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        a, b, pixels, pixels.copy(), winSize=(7, 7), maxLevel=3
    )
    return moved, found.ravel() > 0


def tracked(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) pixels of corners in one grey picture, and where they are in the next."""
    corners = cv2.goodFeaturesToTrack(before, CORNERS, 0.001, math.sqrt(before.size) / 20)
    if corners is None:
        return np.empty((0, 2)), np.empty((0, 2))
    moved, found = _followed(before, after, corners)
    returned, _ = _followed(after, before, moved)
    kept = found & (abs(returned - corners).max((1, 2)) < 0.5)
    return corners[kept, 0].astype(np.float64), moved[kept, 0].astype(np.float64)


def rigid_motion(
    before: np.ndarray, after: np.ndarray, z: np.ndarray, error: np.ndarray, camera: Camera
) -> Motion | None:
    """From (N, 2) pixels, their depth before and its log error. None if too few move as one."""
    if len(z) < MIN_CORNERS:
        return None
    before, after = ((p - (camera.cx, camera.cy)) / (camera.fx, camera.fy) for p in (before, after))
    # Linear in a small turn w and shift v: p + w x p + v must lie on the new ray.
    (x, y), zero, one = before.T, np.zeros_like(z), np.ones_like(z)
    dx, dy, dz = np.array(
        [
            [zero, one, -y, 1 / z, zero, zero],
            [-one, zero, x, zero, 1 / z, zero],
            [y, -x, zero, zero, zero, 1 / z],
        ]
    )
    design = np.stack([dx - after[:, 0] * dz, dy - after[:, 1] * dz])
    flow, weights = (after - before).T, one
    for _ in range(5):
        weighted = design * weights
        normal = (weighted @ design.transpose(0, 2, 1)).sum(0) + 1e-9 * np.eye(6)
        motion = np.linalg.solve(normal, (weighted @ flow[..., None]).sum(0)[:, 0])
        miss = np.hypot(*(motion @ design - flow)) * camera.fx
        # An error of depth misplaces a corner by that share of its parallax.
        parallax = np.hypot(*(motion[3:] @ design[:, 3:])) * camera.fx
        noise = np.hypot(TRACKING_NOISE, parallax * error)
        weights = TRACKING_NOISE**2 / (noise**2 + miss**2)
    rigid = int((miss < 3 * noise).sum())
    if rigid < max(MIN_CORNERS, MIN_RIGID_SHARE * len(z)):
        return None
    deviation = TRACKING_NOISE / camera.fx * math.sqrt(abs(np.linalg.inv(normal)[5, 5]))
    return Motion(motion[:3], motion[3:], deviation, rigid / len(z))
