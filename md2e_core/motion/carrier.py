"""Running the network only when a picture needs it.

The last inferred picture is the key. Its depth is moved with the camera to the pictures that
follow, for as long as they show nothing that this motion does not explain.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.motion.tracking import Motion, at, corners_of, followed, rigid_motion, shrunk
from md2e_core.motion.warp import Warped, warped
from md2e_core.picture.framing import disown

JITTER = 0.015  # Seconds by which stamps may be uneven.
MAX_AGE = 0.4  # Seconds, even for a network that is too slow.
MAX_CHANGED, MAX_OUTSIDE = 0.04, 0.08  # Shares of a picture that may be left unknown.
FUSED_WITHIN = 0.1  # In log depth. A larger difference is another surface, and is not blended.
FUSED_FOR = 0.25  # Seconds. An older key has no weight, and a fresh one has `KEY_WEIGHT`.
KEY_WEIGHT = 0.75


class Look(NamedTuple):
    """One inferred picture, at the size of its maps."""

    rgb: np.ndarray
    grey: np.ndarray
    prediction: Prediction


class Track(NamedTuple):
    before: Look
    after: Look
    motion: Motion | None  # None if it was lost.
    camera: Camera


def _fused(new: Prediction, old: Warped, weight: float) -> Prediction:
    """At the new picture's own scale, which is the filter's to judge."""
    ratios = cv2.log(old.prediction.depth / new.depth)
    ratios -= np.median(ratios[::6, ::6])
    closeness = np.square(ratios / FUSED_WITHIN)
    ratios *= ~(old.outside | old.changed) * np.float32(weight) / (1 + closeness * closeness)
    return new._replace(depth=new.depth * cv2.exp(ratios), enlarged=None)


class Carrier:
    def __init__(self) -> None:
        self.carried = False  # Of the last picture.
        self.track: Track | None = None  # From the key before, if the last picture was inferred.
        self._key: Look | None = None
        self._corners = np.empty((0, 2))
        self._age = self._excused = 0.0

    def __call__(
        self,
        rgb: np.ndarray,
        camera: Camera | None,
        infer: Callable[[], Prediction],
        *,
        interval: float,
        rate: float,
        hurried: bool,
    ) -> Prediction:
        """`rate` is the least for the network, in Hz; with 0, nothing is carried."""
        self._age += interval
        if hurried and not self.carried:  # The time that the network took is not held against it.
            self._excused, interval = interval, 0.0
        self.carried, self.track = False, None
        if (key := self._key) is None:
            prediction = infer()
            return self._keep(Look(*shrunk(rgb, prediction.depth.shape), prediction))

        (height, width, _), (small, grey) = rgb.shape, shrunk(rgb, key.grey.shape)
        camera = camera or Camera.from_relative_focal(width, height, key.prediction.focal)
        camera = camera.resized(*grey.shape[::-1])
        motion, old = self._motion(key, grey, camera), None
        if motion and rate and self._age < MAX_AGE:
            old = warped(key.prediction, key.rgb, small, motion, camera)
            due = self._age - self._excused + interval > 1 / rate + JITTER
            if not due and old.changed.mean() < MAX_CHANGED and old.outside.mean() < MAX_OUTSIDE:
                self.carried = True
                disown(old.prediction, old.changed | old.outside)
                return old.prediction

        prediction = infer()
        if prediction.depth.shape != grey.shape:  # As when a border has come or gone.
            return self._keep(Look(*shrunk(rgb, prediction.depth.shape), prediction))
        self.track = Track(key, Look(small, grey, prediction), motion, camera)
        if old and self._age < FUSED_FOR:
            prediction = _fused(prediction, old, KEY_WEIGHT * (1 - self._age / FUSED_FOR))
        return self._keep(Look(small, grey, prediction))

    def _motion(self, key: Look, grey: np.ndarray, camera: Camera) -> Motion | None:
        if not len(self._corners):
            self._corners = corners_of(key.grey)
        after, kept = followed(key.grey, grey, self._corners)
        before = self._corners[kept]
        z, error = (
            at(m, before).astype(float) for m in (key.prediction.depth, key.prediction.error)
        )
        return rigid_motion(before, after[kept], z, error, camera)

    def _keep(self, look: Look) -> Prediction:
        self._key, self._corners = look, np.empty((0, 2))
        self._age = self._excused = 0.0
        return look.prediction
