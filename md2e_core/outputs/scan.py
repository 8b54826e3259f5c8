"""The nearest obstacle in each bearing, as a lidar on the floor's frame would give it."""

import math

import numpy as np
from pydantic import Field

from md2e_core.backends.protocol import UNKNOWN
from md2e_core.frame import DEFAULT_MASKING, DepthFrame
from md2e_core.outputs.floor import heights, in_a_drop, on_floor
from md2e_core.outputs.marks import Marks
from md2e_core.outputs.masking import Masking, doubted
from md2e_core.system.strict import Strict

BEARINGS = 360
ANGLE_INCREMENT = 2 * math.pi / BEARINGS
ANGLE_MIN = -math.pi  # Of the first bearing's middle.
SUPPORT, DROP_SUPPORT = 2, 4  # Cells that must agree on a mark.
DOUBT_NEARER = 0.8  # A bearing is unknown if untrusted depth is this much nearer than its mark.
NEWCOMER = 1.0  # Metres. What is new in a carried frame is feared to be so near.
FRONT = 0.1  # Metres behind a mark that belong to it.


class ScanSettings(Strict):
    robot_height: float = Field(
        1.0, ge=0.05, le=10, description="The scan ignores what is higher, in metres."
    )
    scan_range: float = Field(
        4.0, ge=0.2, le=100, description="The scan's longest range, in metres."
    )


def _polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each (N, 3) point's bearing, and its range."""
    x, y, _ = points.T
    bins = np.rint((np.arctan2(y, x) - ANGLE_MIN) / ANGLE_INCREMENT).astype(int) % BEARINGS
    return bins, np.hypot(x, y)


def _nearest(points: np.ndarray, support: int) -> np.ndarray:
    """For each bearing, the range within which `support` of these points lie; else +Inf."""
    bins, ranges = _polar(points)
    keys, starts = np.sort(bins * 1e4 + np.minimum(ranges, 9e3)), np.arange(BEARINGS) * 1e4
    found = np.append(keys, np.full(support, np.inf))[np.searchsorted(keys, starts) + support - 1]
    return np.where(found - starts < 1e4, found - starts, np.inf)


def _tops(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(N, 3): each mark among `ranges`, at the height of the points that made it."""
    bins, own = _polar(points)
    front, tops = abs(own - ranges[bins]) < FRONT, np.zeros(BEARINGS)
    np.maximum.at(tops, bins[front], points[front, 2].astype(float))
    marked = np.flatnonzero(np.isfinite(ranges))
    angles = ANGLE_MIN + ANGLE_INCREMENT * marked
    x, y = ranges[marked] * (np.cos(angles), np.sin(angles))
    return np.column_stack([x, y, tops[marked]])


class Scanner:
    """One camera's scans. With poses, it remembers what has passed beneath the picture."""

    def __init__(self) -> None:
        self._marks = Marks()

    def __call__(
        self,
        frame: DepthFrame,
        masking: Masking = DEFAULT_MASKING,
        settings: ScanSettings = ScanSettings(),  # noqa: B008
    ) -> np.ndarray:
        """Float32 (360,) metres, a degree apart from -180; +Inf is seen to be free, NaN unknown.

        The brink of a drop counts as an obstacle.
        """
        if frame.problem or frame.mount is None:
            return np.full(BEARINGS, np.nan, np.float32)
        prediction, view, seen = frame.prediction, frame.mounted(), frame.seen_cells()
        depth, flags = prediction.depth, frame.marks(masking)
        trusted, sky = seen & (flags == 0), seen & np.isinf(flags)
        unsure = seen & ~sky & doubted(prediction, masking)
        drop = in_a_drop(frame)
        in_the_way = ~(on_floor(frame) | drop) & (heights(frame) < settings.robot_height)

        obstacles = view.points(trusted & in_the_way, depth)
        brinks = view.points(trusted & drop, view.to_floor)
        ranges = np.minimum(_nearest(obstacles, SUPPORT), _nearest(brinks, DROP_SUPPORT))
        ranges[ranges >= settings.scan_range] = np.inf
        earlier = _nearest(self._marks.out_of_sight(frame, _tops(obstacles, ranges)), 1)

        # A ray shows free space only if it stays at the robot's heights to the end of the range.
        far = np.float32(settings.scan_range) / view.level
        through = (trusted | sky) & (np.minimum(depth, view.to_floor) > far)
        through &= view.origin[2] + far * view.z < settings.robot_height
        known = np.isfinite(ranges)
        known[_polar(view.points(through, far))[0]] = True
        hidden = _nearest(view.points(unsure & in_the_way, depth), SUPPORT)
        if frame.carried:
            new = seen & (prediction.error >= UNKNOWN)
            hidden = np.minimum(hidden, _nearest(view.points(new, NEWCOMER / view.level), SUPPORT))
        known &= hidden >= np.minimum(DOUBT_NEARER * ranges, settings.scan_range)
        return np.where(known, np.minimum(ranges, earlier), np.nan).astype(np.float32)
