"""The camera's motion between two pictures, from tracked corners and their depth in the first."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.picture.resize import resize_map

CORNERS, MIN_CORNERS, MIN_RIGID_SHARE = 120, 8, 0.25
TRACKING_NOISE = 0.3  # Pixels.
SEARCH = {"winSize": (8, 8), "maxLevel": 3, "criteria": (3, 10, 0.03)}  # 8 wide uses SIMD.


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


def shrunk(rgb: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The picture at this size, in colour and in grey. Its cost is the same for any picture."""
    doubled = resize_map(rgb, (2 * shape[0], 2 * shape[1]))
    small = resize_map(doubled, (shape[0], shape[1]), cv2.INTER_AREA)
    return small, cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)


def corners_of(grey: np.ndarray) -> np.ndarray:
    """(N, 2) pixels, spread over the picture."""
    corners = cv2.goodFeaturesToTrack(grey, CORNERS, 0.001, math.sqrt(grey.size) / 20)
    return np.empty((0, 2)) if corners is None else corners[:, 0].astype(np.float64)


def followed(
    before: np.ndarray, after: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where (N, 2) pixels of one grey picture are in the next, and which also lead back."""
    if not len(pixels):
        return pixels, np.zeros(0, bool)
    start = pixels.astype(np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, None, **SEARCH)
    returned, _, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, None, **SEARCH)
    return moved.astype(np.float64), (found.ravel() > 0) & (abs(returned - start).max(1) < 0.5)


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
