"""The robot's own motion as evidence. Corners are followed from a key frame until they have moved.

Where the poses agree with the corners to a fraction of a pixel, these are triangulated, and correct
shape too. Rougher poses give only scale: the median over all corners, against the network.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera
from md2e_core.motion.tracking import MIN_CORNERS, at, corners_of, followed, shrunk
from md2e_core.scale.anchors import fading, weighed
from md2e_core.scale.evidence import Anchor, Evidence, Hold, Reading, Step

PARALLAX = 3.5  # Pixels, at the network's input size, at which a reading is taken.
MIN_TRAVEL = 0.02  # Metres.
MAX_TURN = 0.25  # Radians from the key frame.
LEAST_NOISE = 0.2  # Pixels.
ROUGHNESS = 3  # Times the median miss across. Errors of pose do not average out.
MAX_POINT_DEVIATION, MIN_POINTS = 0.06, 15
TRAVEL_DEVIATION, SHARED = 0.05, 0.3  # Of scale alone; and the share of points' error in it.
HOLDS_FOR = 1.0  # Metres of travel after a reading.
# Rough poses share a bias, so they are heeded only as their mean parts from the network's scale.
HEEDED_FROM, HEEDED_FULLY, FORGETTING, MAX_OFFSET = 0.18, 0.22, 0.95, 0.5


class _Key(NamedTuple):
    pose: np.ndarray
    pixels: np.ndarray  # (N, 2) there.
    now: np.ndarray  # (N, 2) in the latest picture.


def _rays(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    slopes = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    return np.column_stack([slopes, np.ones(len(slopes))])


def _triangulated(key: _Key, motion: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Points in the present optical frame, and the deviation of each one's log depth."""
    before, after = _rays(key.pixels, camera) @ motion[:3, :3].T, _rays(key.now, camera)
    # With the turn taken out, a point moves along `way`, in proportion to its nearness.
    flow = after[:, :2] - before[:, :2] / before[:, 2:]
    way = motion[:2, 3] - before[:, :2] / before[:, 2:] * motion[2, 3]
    length = np.hypot(*way.T) + 1e-9
    along = (flow * way).sum(1) / length
    across = (flow[:, 0] * way[:, 1] - flow[:, 1] * way[:, 0]) / length
    # An error of pose moves corners across their way as much as along it, and only that shows.
    noise = np.hypot(
        max(ROUGHNESS * float(np.median(abs(across))), LEAST_NOISE / camera.fx), across
    )
    along = np.maximum(along, 1e-9)
    return after * (length / along)[:, None], noise / along


class Odometry:
    def __init__(self) -> None:
        self._grey: np.ndarray | None = None
        self._key: _Key | None = None
        self._read_at: np.ndarray | None = None
        self._rough = np.zeros(2)  # The weighted sum of rough readings' offsets, and of weights.

    def __call__(self, step: Step) -> Iterator[Evidence]:
        if (pose := step.frame.pose) is None:
            self._key = None
            return
        if not step.frame.carried:
            yield from self._follow(step, pose)
        if self._read_at is not None and math.dist(self._read_at, pose[:3, 3]) < HOLDS_FOR:
            yield Hold()

    def _follow(self, step: Step, pose: np.ndarray) -> Iterator[Evidence]:
        prediction = step.frame.prediction
        shape = tuple(2 * side for side in prediction.depth.shape)
        camera = step.frame.camera.resized(*shape[::-1])
        last, grey = self._grey, shrunk(step.frame.rgb, shape)[1]
        self._grey, key = grey, self._key
        if key and last is not None:
            now, kept = followed(last, grey, key.now)
            key = _Key(key.pose, key.pixels[kept], now[kept])
            motion = np.linalg.solve(pose, key.pose)
            turned_away = np.trace(motion[:3, :3]) < 1 + 2 * math.cos(MAX_TURN)
            if len(key.now) < 2 * MIN_CORNERS or turned_away:
                key = None
            elif self._has_moved(key, motion, camera):
                for evidence in self._read(step, key, motion, camera):
                    self._read_at = pose[:3, 3]
                    yield evidence
                key = None
        if key is None:
            pixels = corners_of(grey)
            key = _Key(pose, pixels, pixels)
        self._key = key

    def _has_moved(self, key: _Key, motion: np.ndarray, camera: Camera) -> bool:
        turned = camera.project(_rays(key.pixels, camera) @ motion[:3, :3].T)
        parallax = np.quantile(np.hypot(*(key.now - turned).T), 0.7)
        return bool(parallax > PARALLAX and np.linalg.norm(motion[:3, 3]) > MIN_TRAVEL)

    def _read(
        self, step: Step, key: _Key, motion: np.ndarray, camera: Camera
    ) -> Iterator[Evidence]:
        points, deviations = _triangulated(key, motion, camera)
        if (good := deviations < MAX_POINT_DEVIATION).sum() >= MIN_POINTS:
            yield from weighed(Anchor("odometry", points[good]), step, alone=True)
            return
        # Fitting the motion to the network's depth instead would read its noise as less travel.
        predicted = at(step.frame.prediction.depth, key.now / 2)
        log_gain = float(np.median(np.log(points[:, 2] / predicted)))
        deviation = math.hypot(TRAVEL_DEVIATION, SHARED * float(np.median(deviations)))
        offset = min(max(log_gain - step.suggested, -MAX_OFFSET), MAX_OFFSET)
        self._rough = FORGETTING * self._rough + np.array([offset, 1]) / deviation**2
        mean = self._rough[0] / self._rough[1]
        if weight := fading(abs(mean), (HEEDED_FULLY, HEEDED_FROM)):
            yield Reading("odometry", log_gain, deviation / weight, alone=True)
