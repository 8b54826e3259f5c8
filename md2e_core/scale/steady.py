"""Takes the flicker out of global scale, without lagging the camera's own motion.

Corners tracked from the last frame give the camera's motion, and so the depth that they must have
now. Only what that motion does not explain is smoothed.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.frame import DepthFrame
from md2e_core.picture.resize import resize_map

MEMORY = 1.0  # Seconds.
CORNERS, MIN_CORNERS = 64, 12
MAX_STEP = 0.25  # In log scale. More is no flicker.
CUT_BELOW = 0.3  # Correlation between two pictures.


class _Previous(NamedTuple):
    grey: np.ndarray
    depth: np.ndarray


def _at(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    columns, rows = np.rint(pixels).astype(int).T
    return np.asarray(
        values[rows.clip(0, values.shape[0] - 1), columns.clip(0, values.shape[1] - 1)]
    )


def _depth_ratio(
    before: np.ndarray, after: np.ndarray, z: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's depth after the motion over its depth before, and whether it moved rigidly.

    `before` and `after` are (N, 2) slopes x/z and y/z.
    """
    points = np.column_stack([before * z[:, None], z])
    # Linear in a small turn w and shift v: p + w x p + v must lie on the new ray.
    x, y, zero, one = points[:, 0], points[:, 1], np.zeros_like(z), np.ones_like(z)
    dx, dy, dz = (
        np.array(
            [
                [zero, z, -y, one, zero, zero],
                [-z, zero, x, zero, one, zero],
                [y, -x, zero, zero, zero, one],
            ]
        )
        / z
    )
    design = np.stack([dx - after[:, 0] * dz, dy - after[:, 1] * dz])
    flow, weights = (after - before).T, one
    for _ in range(4):
        weighted = design * weights
        normal = (weighted @ design.transpose(0, 2, 1)).sum(0) + 1e-9 * np.eye(6)
        motion = np.linalg.solve(normal, (weighted @ flow[..., None]).sum(0)[:, 0])
        miss = np.hypot(*(motion @ design - flow)) / tolerance
        weights = 1 / (1 + (3 * miss) ** 2)
    return 1 + motion @ dz, miss < 1


class ScaleSteadier:
    def __init__(self) -> None:
        self._previous: _Previous | None = None
        self._frames = 0
        self.cut = False  # Whether the last picture had nothing to do with the one before.

    def gain(self, frame: DepthFrame, interval: float) -> float:
        """What to multiply this frame's depth by. `interval` is in seconds since the last."""
        depth = frame.prediction.depth
        doubled = resize_map(frame.rgb, (2 * depth.shape[0], 2 * depth.shape[1]))
        grey = resize_map(cv2.cvtColor(doubled, cv2.COLOR_RGB2GRAY), depth.shape, cv2.INTER_AREA)
        previous = self._previous
        step = self._scale_step(previous, grey, frame) if previous else None
        self.cut = bool(
            previous
            and step is None
            and np.corrcoef(previous.grey.ravel(), grey.ravel())[0, 1] < CUT_BELOW
        )
        self._frames = 0 if step is None else self._frames + 1
        kept = min(math.exp(-interval / MEMORY), self._frames / (self._frames + 1))
        gain = math.exp(kept * (step or 0.0))
        self._previous = _Previous(grey, depth * gain)
        return gain

    def _scale_step(self, previous: _Previous, grey: np.ndarray, frame: DepthFrame) -> float | None:
        """Log of the depth that motion predicts over the network's; None if tracking fails."""
        corners = cv2.goodFeaturesToTrack(previous.grey, CORNERS, 0.01, min(grey.shape) / 16)
        if corners is None or len(corners) < MIN_CORNERS:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            previous.grey, grey, corners, corners.copy(), winSize=(9, 9), maxLevel=2
        )
        before, after = (
            pixels.reshape(-1, 2)[found.ravel() > 0].astype(np.float64)
            for pixels in (corners, moved)
        )
        if len(before) < MIN_CORNERS:
            return None
        camera = frame.camera.resized(*grey.shape[::-1])
        z = _at(previous.depth, before).astype(np.float64)
        slopes = (
            (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy) for pixels in (before, after)
        )
        ratio, rigid = _depth_ratio(next(slopes), next(slopes), z, 1 / camera.fx)
        rigid &= ratio > 0.5
        if rigid.sum() < max(MIN_CORNERS, 0.4 * len(corners)):
            return None
        steps = np.sort(np.log((z * ratio / _at(frame.prediction.depth, after))[rigid]))
        step = float(steps[len(steps) // 5 : -(len(steps) // 5)].mean())
        return step if abs(step) < MAX_STEP else None
