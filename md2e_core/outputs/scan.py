"""The nearest obstacle in each bearing, as a lidar on the floor's frame would give it."""

import math

import numpy as np
from pydantic import Field

from md2e_core.frame import DepthFrame
from md2e_core.outputs.masking import Masking, confidence, overlay
from md2e_core.picture.mounted import mounted
from md2e_core.system.strict import Strict

BEARINGS = 360
ANGLE_INCREMENT = 2 * math.pi / BEARINGS
ANGLE_MIN = -math.pi  # Of the first bearing's middle.
LOWEST = 0.04  # Metres. What is 5 cm high must show above it.
DROP, DROP_PER_METRE = 0.06, 0.04  # Metres beneath the floor.
SUPPORT, DROP_SUPPORT = 2, 4  # Cells that must agree on a mark.
DOUBT_NEARER = 0.8  # A bearing is unknown if untrusted depth is this much nearer than its mark.


class ScanSettings(Strict):
    robot_height: float = Field(
        1.0, ge=0.05, le=10, description="The scan ignores what is higher, in metres."
    )
    scan_range: float = Field(
        4.0, ge=0.2, le=100, description="The scan's longest range, in metres."
    )


def _nearest(x: np.ndarray, y: np.ndarray, support: int) -> np.ndarray:
    """For each bearing, the range within which `support` of these points lie; else +Inf."""
    bins = np.rint((np.arctan2(y, x) - ANGLE_MIN) / ANGLE_INCREMENT) % BEARINGS
    keys = np.sort(bins.astype(float) * 1e4 + np.minimum(np.hypot(x, y), 9e3))
    starts = np.arange(BEARINGS) * 1e4
    found = np.append(keys, np.full(support, np.inf))[np.searchsorted(keys, starts) + support - 1]
    return np.where(found - starts < 1e4, found - starts, np.inf)


def obstacle_scan(frame: DepthFrame, masking: Masking, settings: ScanSettings) -> np.ndarray:
    """Float32 (BEARINGS,) metres; +Inf where it is seen to be free, and NaN where unknown.

    The brink of a drop counts as an obstacle.
    """
    prediction = frame.prediction
    if frame.problem or frame.mount is None:
        return np.full(BEARINGS, np.nan, np.float32)
    depth = prediction.depth
    view = mounted(frame.camera.resized(*depth.shape[::-1]), frame.mount)
    seen = frame.seen_cells()
    marks = overlay(prediction, masking)
    trusted, sky = seen & (marks == 0), seen & np.isinf(marks)
    doubted = seen & ~sky & (confidence(prediction) < masking.min_confidence)
    height = view.origin[2] + depth * view.z
    in_the_way = (height > LOWEST) & (height < settings.robot_height) & ~(prediction.ground > 0.5)
    drop = height < -(DROP + DROP_PER_METRE * depth * view.level)

    def nearest(cells: np.ndarray, depths: np.ndarray, support: int) -> np.ndarray:
        x, y = (
            origin + depths[cells] * way[cells]
            for origin, way in zip(view.origin, (view.x, view.y), strict=False)
        )
        return _nearest(x, y, support)

    ranges = np.minimum(
        nearest(trusted & in_the_way, depth, SUPPORT),
        nearest(trusted & drop, view.to_floor, DROP_SUPPORT),
    )
    # A ray shows free space only if it stays at the robot's heights to the end of the range.
    far = np.float32(settings.scan_range) / view.level
    through = (
        (trusted | sky) & (depth > far) & (view.origin[2] + far * view.z < settings.robot_height)
    )
    free = np.isfinite(nearest(through & (view.to_floor > far), far, 1))
    ranges = np.where(ranges < settings.scan_range, ranges, np.where(free, np.inf, np.nan))
    hidden = nearest(doubted & in_the_way, depth, SUPPORT)
    ranges[hidden < DOUBT_NEARER * np.minimum(ranges, settings.scan_range / DOUBT_NEARER)] = np.nan
    return ranges.astype(np.float32)
