"""Obstacles whose foot has passed out of the picture.

A camera looks over a low box that is close ahead. Its scan would then clear the box from a costmap.
"""

import math

import numpy as np

from md2e_core.frame import DepthFrame
from md2e_core.motion.tracking import at
from md2e_core.picture.mounted import moved

CELL = 0.02  # Metres. One mark is kept in each.
KEPT_FOR = 2.0  # Metres of travel, after which odometry has drifted too far.
JUMP = 0.5  # Metres in one step. The fixed frame has been reset, or the robot carried.
WIDTH = 0.015  # Metres to each side, so that marks leave no gaps as they come closer.
SEEN_THROUGH = 1.5  # Times a mark's depth. If the picture shows that at its top, it has gone.
FOOT_MARGIN = 0.02  # Of the picture. So near its rim, a foot is not seen well.


class Marks:
    def __init__(self) -> None:
        # Of x, y and the top's z on the floor's frame as it last stood, and the travel since.
        self._kept, self._newest = np.empty((0, 4)), np.empty((0, 4))
        self._base: np.ndarray | None = None

    def out_of_sight(self, frame: DepthFrame, marks: np.ndarray) -> np.ndarray:
        """(M, 3) earlier marks that this frame cannot judge. It notes its own (N, 3) `marks`."""
        assert frame.mount is not None
        if frame.pose is None:
            return np.empty((0, 3))
        to_camera = np.linalg.inv(frame.mount)
        last, self._base = self._base, frame.pose @ to_camera
        motion = np.eye(4) if last is None else np.linalg.solve(self._base, last)
        travel = math.hypot(*motion[:3, 3])
        old = np.vstack([self._newest, self._kept])[: None if travel < JUMP else 0]
        old = np.column_stack([moved(old[:, :3], motion), old[:, 3] + travel])

        depth = frame.prediction.depth
        camera = frame.camera.resized(*depth.shape[::-1])

        def in_view(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Which are, and the picture's depth there over their own."""
            optical = moved(points, to_camera)
            z = optical[:, 2] = np.maximum(optical[:, 2], 1e-3)
            pixels = camera.project(optical)
            inside = (abs((pixels + 0.5) / depth.shape[::-1] - 0.5) < 0.5 - FOOT_MARGIN).all(1)
            return inside, at(depth, pixels) / z

        # A tall thing is looked for at the lens's own height, which stays in view the longest.
        tops = np.minimum(old[:, :3], (np.inf, np.inf, frame.mount[2, 3] + 0.02)) - (0, 0, 0.02)
        top_seen, beyond = in_view(tops)
        judged = in_view(old[:, :3] * (1, 1, 0))[0] | (top_seen & (beyond > SEEN_THROUGH))
        old = old[~judged & (old[:, 3] < KEPT_FOR)]
        x, y = np.floor(old[:, :2] / CELL).T
        self._kept = old[np.unique(x + 1e5 * y, return_index=True)[1]]
        # Only a mark whose foot is seen has its range from the floor.
        footed = marks[in_view(marks * (1, 1, 0))[0]]
        self._newest = np.column_stack([footed, np.zeros(len(footed))])
        x, y, z = self._kept[:, :3].T
        across = np.column_stack([-y, x, 0 * z]) / np.maximum(np.hypot(x, y), 1e-3)[:, None]
        sides = np.linspace(-WIDTH, WIDTH, 9)[:, None, None]
        return np.asarray((self._kept[:, :3] + sides * across).reshape(-1, 3))
