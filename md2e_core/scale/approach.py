"""Surfaces that were measured from further back. Close up, a wall shows no floor and few cues.

They can only bring depth nearer, since something may have come between.
"""

from collections.abc import Iterator

import numpy as np

from md2e_core.picture.mounted import moved
from md2e_core.scale.anchors import weighed
from md2e_core.scale.evidence import Anchor, Evidence, Reading, Step

NAME = "approach"
STRIDE = 3  # Cells.
MEASUREMENTS = 24
LEAST_FLOOR = 0.04  # Of the picture.
SLACK = 0.03  # In log depth: how far they may push a surface back, against its flicker.
KEPT_FOR = 1.5  # Metres of travel.


class Approach:
    def __init__(self) -> None:
        self._points = np.empty((0, 3))  # In the optical frame at `_pose`.
        self._pose: np.ndarray | None = None
        self._had_floor = False

    def __call__(self, step: Step) -> Iterator[Evidence]:
        frame, last = step.frame, step.last
        if frame.pose is None or frame.mount is None:
            self._pose = None
            return
        floor = step.statuses.get("floor")
        had_floor = self._had_floor
        self._had_floor = bool(
            floor
            and floor.state == "active"
            and floor.inliers > LEAST_FLOOR * frame.prediction.depth.size
        )
        if self._had_floor:
            return
        if had_floor and last and last.pose is not None:
            camera = last.camera.resized(*last.prediction.depth.shape[::-1])
            points = camera.unproject(last.prediction.depth, STRIDE)
            self._points, self._pose = (
                points[last.prediction.ground[::STRIDE, ::STRIDE] < 0.5],
                last.pose,
            )
        if self._pose is None:
            return
        motion = np.linalg.solve(frame.pose, self._pose)
        if np.linalg.norm(motion[:3, 3]) > KEPT_FOR:
            return
        evidence = list(weighed(Anchor(NAME, moved(self._points, motion)), step, most=MEASUREMENTS))
        if (
            evidence
            and isinstance(evidence[0], Reading)
            and evidence[0].log_gain < max(step.log_gain, 0) + SLACK
        ):
            yield from evidence
        else:
            del step.statuses[NAME]  # Nothing is amiss for the user.
