"""A flat costmap that marks and clears as Nav2's obstacle layer does, a planner and a follower."""

import math

import cv2
import numpy as np
from course import RADIUS, Place
from skimage.graph import route_through_array

from md2e_core.outputs.scan import ANGLE_INCREMENT, ANGLE_MIN

CELL, CELLS = 0.05, (180, 110)  # Metres; rows along y and columns along x, about the origin.
MARKS_TO, CLEARS_TO = 2.5, 3.0  # Metres: Nav2's defaults.
SPEED, TURN_RATE, LOOK_AHEAD = 0.4, 1.0, 5  # Metres and radians a second; cells.
STOPS_AT = 0.15  # Metres ahead of the robot's rim, as a collision monitor's zone.


def cell_of(points: np.ndarray) -> np.ndarray:
    """(..., 2) rows and columns of (..., 2) x and y."""
    cells = np.rint(points[..., ::-1] / CELL + np.divide(CELLS, 2)).astype(int)
    return np.asarray(cells.clip(0, np.subtract(CELLS, 1)))


def points_of(cells: np.ndarray) -> np.ndarray:
    return np.asarray(((cells - np.divide(CELLS, 2)) * CELL)[..., ::-1])


class Navigator:
    def __init__(self, goal: np.ndarray) -> None:
        self.marked, self._goal = np.zeros(CELLS, np.uint8), goal

    def see(self, scan: np.ndarray, robot: Place) -> None:
        known = np.flatnonzero(~np.isnan(scan))
        ranges, angles = scan[known], robot.heading + ANGLE_MIN + ANGLE_INCREMENT * known
        here = np.array(robot[:2])
        ends = here + (np.minimum(ranges, CLEARS_TO) * (np.cos(angles), np.sin(angles))).T
        for end in cell_of(ends):
            cv2.line(self.marked, cell_of(here)[::-1].tolist(), end[::-1].tolist(), (0,))
        self.marked[tuple(cell_of(ends[ranges < MARKS_TO]).T)] = 1

    def command(self, scan: np.ndarray, robot: Place) -> tuple[float, float]:
        """Speed and rate of turn. With no way or no sight, it turns on the spot to look."""
        room = cv2.distanceTransform(1 - self.marked, cv2.DIST_L2, 5) * CELL - RADIUS
        costs = 1 + 30 * np.exp(-np.maximum(room, 0) / 0.08) + 1e4 * (room < 0)
        ends = (cell_of(np.array(point)) for point in (robot[:2], self._goal))
        path = np.array(route_through_array(costs, *ends)[0])
        x, y = points_of(path[: LOOK_AHEAD + 1][-1]) - robot[:2]
        off = math.remainder(math.atan2(y, x) - robot.heading, math.tau)
        turn = float(np.clip(2.5 * off, -TURN_RATE, TURN_RATE))
        angles = ANGLE_MIN + ANGLE_INCREMENT * np.arange(len(scan))
        finite = np.where(np.isinf(scan), np.nan, scan)
        ahead, aside = finite * np.cos(angles), abs(finite * np.sin(angles))
        blocked = ((ahead < RADIUS + STOPS_AT) & (aside < RADIUS)).sum() >= 3
        blocked |= (
            np.isnan(scan[abs(angles) < 0.2]).all() | (room[tuple(path[2:LOOK_AHEAD].T)] < 0).any()
        )
        if blocked:
            return 0.0, math.copysign(max(abs(turn), TURN_RATE / 2), turn)
        return SPEED * max(1 - abs(off) / 0.8, 0), turn
