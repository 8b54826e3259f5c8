"""LaserScan, Range and PointCloud2 to anchors in the camera's optical frame."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.messages.images import stamp_seconds
from md2e_core.scale.anchors import Anchor, AnchorStatus

MAX_ANCHOR_AGE = 0.2  # Seconds between an anchor's stamp and the picture's.
FLOAT_FIELDS = {7: "f4", 8: "f8"}
MAX_POINTS = 20_000  # More are thinned before any work is done on them.


def _scan_points(scan: Any) -> np.ndarray:
    ranges = np.asarray(scan.ranges, np.float32)
    valid = np.flatnonzero(
        np.isfinite(ranges) & (ranges >= scan.range_min) & (ranges < scan.range_max)
    )
    angles = scan.angle_min + scan.angle_increment * valid
    return np.asarray(
        np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1) * ranges[valid, None]
    )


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


def transform_matrix(transform: Any) -> np.ndarray:
    """A geometry_msgs/Transform as (4, 4)."""
    q, t = transform.rotation, transform.translation
    axis = np.array([q.x, q.y, q.z], float)
    sine, matrix = np.linalg.norm(axis), np.eye(4)
    matrix[:3, :3] = cv2.Rodrigues(axis * 2 * np.arctan2(sine, q.w) / max(sine, 1e-12))[0]
    matrix[:3, 3] = t.x, t.y, t.z
    return matrix


def nearest_in_time(messages: Iterable[Any], stamp: float) -> Any:
    """The message closest to `stamp`, unless it is stale."""
    message = min(messages, key=lambda each: abs(stamp_seconds(each) - stamp), default=None)
    if message is None:
        raise InputError("absent: no message has arrived")
    if (age := abs(stamp_seconds(message) - stamp)) > MAX_ANCHOR_AGE:
        raise InputError(f"stale: the nearest message is {age:.2f} s from the picture")
    return message


def decode_anchor(name: str, message: Any, to_camera: np.ndarray) -> Anchor:
    """`to_camera` is (4, 4), from the message's frame to the optical frame."""
    nearest = hasattr(message, "field_of_view")
    decode = (
        _cone_points if nearest else _scan_points if hasattr(message, "ranges") else _cloud_points
    )
    with np.errstate(invalid="ignore", over="ignore"):
        return Anchor(name, decode(message) @ to_camera[:3, :3].T + to_camera[:3, 3], nearest)


def gather_anchors(
    recent: Mapping[str, Iterable[Any]], stamp: float, transform: Callable[[Any], np.ndarray]
) -> tuple[list[Anchor], dict[str, AnchorStatus]]:
    """The anchors for a picture, and why each other is missing. `transform` takes a header."""
    anchors, missing = [], {}
    for name, messages in recent.items():
        try:
            message = nearest_in_time(tuple(messages), stamp)
            anchors.append(decode_anchor(name, message, transform(message.header)))
        except InputError as error:
            missing[name] = AnchorStatus(str(error))
    return anchors, missing
