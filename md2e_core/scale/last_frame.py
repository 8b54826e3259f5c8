"""The last frame as evidence: it takes the flicker out of scale, without lagging real motion.

The camera's motion gives the depth that the last frame's surfaces must have now. Only what that
does not explain is a change of the network's scale.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.outputs.masking import MAYBE_SKY
from md2e_core.picture.resize import resize_map
from md2e_core.scale.evidence import Change, Step
from md2e_core.scale.motion import Motion, at, corners_of, followed, rigid_motion

STRIDE, MIN_COMPARED = 5, 30  # Cells.
INDEPENDENT = 100  # About so many of the compared cells err independently.
SAME_SURFACE = 30  # Grey levels. Past it something else has come in front, and is no flicker.
STARTLING = 0.5  # In log scale. A change of this size is as likely a wrong track.
CUT_BELOW = 0.3  # Correlation between two pictures.


def grey_of(rgb: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    doubled = cv2.cvtColor(resize_map(rgb, (2 * shape[0], 2 * shape[1])), cv2.COLOR_RGB2GRAY)
    return resize_map(doubled, (shape[0], shape[1]), cv2.INTER_AREA)


class LastFrame:
    def __init__(self) -> None:
        self._last: tuple[np.ndarray, Prediction] | None = None

    def __call__(self, step: Step) -> Iterator[Change]:
        if not step.settings.steady:
            return
        prediction = step.frame.prediction
        now = grey_of(step.frame.rgb, prediction.depth.shape), prediction
        last, self._last = self._last, now
        if last is None:
            return
        camera = step.frame.camera.resized(*prediction.depth.shape[::-1])
        after, kept = followed(last[0], now[0], before := corners_of(last[0]))
        before, after = before[kept], after[kept]
        z, error = (at(values, before).astype(float) for values in (last[1].depth, last[1].error))
        motion = rigid_motion(before, after, z, error, camera)
        if change := motion and _change(last, now, motion, camera):
            yield change
        else:
            likeness = float(cv2.matchTemplate(last[0], now[0], cv2.TM_CCOEFF_NORMED)[0, 0])
            yield Change(0.0, math.inf if likeness < CUT_BELOW else 1.0)


def _change(
    last: tuple[np.ndarray, Prediction],
    now: tuple[np.ndarray, Prediction],
    motion: Motion,
    camera: Camera,
) -> Change | None:
    """Log of the depth that motion predicts over the network's, across the picture."""
    grey, sky, error = (
        m[::STRIDE, ::STRIDE].ravel() for m in (last[0], last[1].sky, last[1].error)
    )
    points = motion.moved(camera.unproject(last[1].depth, STRIDE).reshape(-1, 3))
    z = points[:, 2] = np.maximum(points[:, 2], 1e-3)
    pixels = camera.project(points)
    same = ((pixels > 0) & (pixels < (camera.width - 1, camera.height - 1))).all(1)
    same &= (sky < MAYBE_SKY) & (abs(at(now[0], pixels) - grey.astype(int)) < SAME_SURFACE)
    if same.sum() < MIN_COMPARED:
        return None
    steps, weights = np.log(z / at(now[1].depth, pixels))[same], error[same] ** -2.0
    scatter = float(np.median(abs(steps - np.median(steps)))) + 1e-3
    weights /= 1 + ((steps - np.median(steps)) / (2 * scatter)) ** 2
    change = float(np.average(steps, weights=weights))
    nearness = float(np.average(1 / z[same], weights=weights))
    doubt = (1 + (change / STARTLING) ** 4) / motion.rigid_share
    deviation = math.hypot(motion.advance_deviation * nearness, scatter / math.sqrt(INDEPENDENT))
    return Change(change, deviation * doubt, abs(motion.shift[2]) * nearness)
