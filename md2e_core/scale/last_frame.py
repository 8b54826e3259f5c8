"""The last frame as evidence: it takes the flicker out of scale, without lagging real motion.

The camera's motion gives the depth that the last frame's surfaces must have now. Only what that
does not explain is a change of the network's scale.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from md2e_core.motion.carrier import Track
from md2e_core.motion.tracking import Motion, at
from md2e_core.outputs.masking import MAYBE_SKY
from md2e_core.scale.evidence import Change, Step

STRIDE, MIN_COMPARED = 5, 30  # Cells.
INDEPENDENT = 100  # About so many of the compared cells err independently.
SAME_SURFACE = 30  # Grey levels. Past it something else has come in front, and is no flicker.
STARTLING = 0.5  # In log scale. A change of this size is as likely a wrong track.
CARRIED = 0.001  # A carried frame has its key's own scale.
CUT_BELOW = 0.3  # Correlation between two pictures.


def last_frame_evidence(step: Step) -> Iterator[Change]:
    if step.frame.carried:
        yield Change(0.0, CARRIED)
    elif track := step.track:
        if change := track.motion and _change(track, track.motion):
            yield change
        else:
            likeness = cv2.matchTemplate(track.before.grey, track.after.grey, cv2.TM_CCOEFF_NORMED)
            yield Change(0.0, math.inf if likeness[0, 0] < CUT_BELOW else 1.0)


def _change(track: Track, motion: Motion) -> Change | None:
    """Log of the depth that motion predicts over the network's, across the picture."""
    last, now, camera = track.before.prediction, track.after, track.camera
    grey, sky, error = (
        m[::STRIDE, ::STRIDE].ravel() for m in (track.before.grey, last.sky, last.error)
    )
    points = motion.moved(camera.unproject(last.depth, STRIDE).reshape(-1, 3))
    z = points[:, 2] = np.maximum(points[:, 2], 1e-3)
    pixels = camera.project(points)
    same = ((pixels > 0) & (pixels < (camera.width - 1, camera.height - 1))).all(1)
    same &= (sky < MAYBE_SKY) & (abs(at(now.grey, pixels) - grey.astype(int)) < SAME_SURFACE)
    if same.sum() < MIN_COMPARED:
        return None
    steps, weights = np.log(z / at(now.prediction.depth, pixels))[same], error[same] ** -2.0
    scatter = float(np.median(abs(steps - np.median(steps)))) + 1e-3
    weights /= 1 + ((steps - np.median(steps)) / (2 * scatter)) ** 2
    change = float(np.average(steps, weights=weights))
    nearness = float(np.average(1 / z[same], weights=weights))
    doubt = (1 + (change / STARTLING) ** 4) / motion.rigid_share
    deviation = math.hypot(motion.advance_deviation * nearness, scatter / math.sqrt(INDEPENDENT))
    return Change(change, deviation * doubt, abs(motion.shift[2]) * nearness)
