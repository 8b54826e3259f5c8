"""LaserScan, Range and PointCloud2 to anchors in the camera's optical frame."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from md2e_core.errors import InputError
from md2e_core.messages.images import stamp_seconds
from md2e_core.messages.transforms import Lookup, transform_at, transform_if_any
from md2e_core.scale.anchors import AGES
from md2e_core.scale.evidence import Anchor, AnchorStatus

KEPT = 50  # Of each sensor's readings.
COMPENSATED = 0.25  # What is left of a reading's age once odometry has moved it.
MAX_SWEEP = 1.0  # Seconds. A longer one is a driver's `time_increment` in other units.
FLOAT_FIELDS = {7: "f4", 8: "f8"}
MAX_POINTS = 20_000  # More are thinned before any work is done on them.


def _scan_points(scan: Any) -> np.ndarray:
    """One for each ray, so that a point's number tells its time."""
    ranges = np.asarray(scan.ranges, np.float32)
    ranges = np.where((ranges >= scan.range_min) & (ranges < scan.range_max), ranges, np.nan)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    points = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1) * ranges[:, None]
    return np.asarray(points[:: len(points) // MAX_POINTS | 1])


def _cone_points(reading: Any) -> np.ndarray:
    if not reading.min_range < reading.range < reading.max_range:
        return np.empty((0, 3))
    turn = np.arange(60) * 2.399963  # The golden angle fills a disc evenly.
    tilt = reading.field_of_view / 2 * np.sqrt(np.arange(60) / 60)
    return np.asarray(
        reading.range
        * np.stack([np.cos(tilt), np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn)], 1)
    )


def _cloud_points(cloud: Any) -> np.ndarray:
    fields, data = (
        {field.name: field for field in cloud.fields},
        np.frombuffer(cloud.data, np.uint8),
    )
    if not cloud.width or not cloud.height:
        return np.empty((0, 3))
    count = cloud.width * cloud.height
    try:
        axes = [
            np.ndarray(
                (cloud.height, cloud.width),
                "<>"[bool(cloud.is_bigendian)] + FLOAT_FIELDS[fields[axis].datatype],
                data,
                fields[axis].offset,
                (cloud.row_step, cloud.point_step),
            )
            for axis in "xyz"
        ]
    except (KeyError, ValueError, TypeError) as error:
        raise InputError("the cloud needs floating-point x, y and z that fit its data") from error
    # An odd step does not keep to one ring of a lidar whose ring count is a power of two.
    chosen = np.divmod(np.arange(0, count, count // MAX_POINTS | 1), cloud.width)
    return np.stack([axis[chosen] for axis in axes], 1)


class Sensor(NamedTuple):
    parameter: str  # The node's `anchor.PARAMETER` switches it on.
    topic: str
    points: Callable[[Any], np.ndarray]
    nearest: bool = False


# By sensor_msgs type.
SENSORS = {
    "LaserScan": Sensor("scan", "scan", _scan_points),
    "Range": Sensor("range", "range", _cone_points, nearest=True),
    "PointCloud2": Sensor("points", "anchor_points", _cloud_points),
}


class Sweep(NamedTuple):
    """A message, thinned on arrival. Its points are evenly spread from `start` to `end`."""

    frame_id: str
    start: float
    end: float
    points: np.ndarray
    nearest: bool

    @classmethod
    def of(cls, message: Any) -> "Sweep":
        sensor = SENSORS[type(message).__name__.rpartition("__")[2]]
        with np.errstate(invalid="ignore", over="ignore"):
            points, start = sensor.points(message).astype(np.float32), stamp_seconds(message)
        taken = getattr(message, "time_increment", 0) * (len(getattr(message, "ranges", "")) - 1)
        end = start + (taken if abs(taken) < MAX_SWEEP else 0)
        return cls(message.header.frame_id, start, end, points, sensor.nearest)

    def age(self, stamp: float) -> float:
        return abs((self.start + self.end) / 2 - stamp)

    def anchor(self, name: str, stamp: float, frame_id: str, lookup: Lookup, odom: str) -> Anchor:
        """Where its points lie from the camera's place at `stamp`."""
        age = self.age(stamp)
        poses = [
            transform_if_any(lookup, odom, frame, time)
            for frame, time in (
                (frame_id, stamp),
                (self.frame_id, self.start),
                (self.frame_id, self.end),
            )
        ]
        if len(known := [pose for pose in poses if pose is not None]) == len(poses):
            first, last = (np.linalg.solve(known[0], pose) for pose in known[1:])
            age *= COMPENSATED
        else:
            first = last = transform_at(lookup, frame_id, self.frame_id, self.start)
        with np.errstate(invalid="ignore", over="ignore"):
            early, late = (self.points @ pose[:3, :3].T + pose[:3, 3] for pose in (first, last))
            points = early + (late - early) * np.linspace(0, 1, len(early))[:, None]
            return Anchor(name, points, self.nearest, self.start, age)


class Ranges:
    """The recent readings of range sensors, by name. Several cameras may share them."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._recent = {name: deque[Sweep](maxlen=KEPT) for name in names}
        self._faults = dict.fromkeys(self._recent, "absent: no message has arrived")

    def add(self, name: str, message: Any) -> None:
        try:
            self._recent[name].append(Sweep.of(message))
        except InputError as error:
            self._recent[name].clear()
            self._faults[name] = str(error)

    def around(
        self, stamp: float, frame_id: str, lookup: Lookup, odom: str
    ) -> tuple[list[Anchor], dict[str, AnchorStatus]]:
        """The anchors for a picture, and why each other is missing."""
        anchors, missing = [], {}
        for name, recent in self._recent.items():
            sweep = min(tuple(recent), key=lambda each: each.age(stamp), default=None)
            try:
                if sweep is None:
                    raise InputError(self._faults[name])
                if (age := sweep.age(stamp)) >= AGES[1]:
                    raise InputError(f"stale: the nearest message is {age:.2f} s from the picture")
                anchors.append(sweep.anchor(name, stamp, frame_id, lookup, odom))
            except InputError as error:
                missing[name] = AnchorStatus(str(error))
        return anchors, missing
