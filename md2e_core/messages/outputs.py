"""The fields of every message that a frame gives. Each is computed only when asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.frame import DepthFrame
from md2e_core.messages.settings import CameraSettings, Settings
from md2e_core.notes import Note
from md2e_core.outputs.clouds import CloudSettings, clearing_cloud, coloured_cloud, without_floor
from md2e_core.outputs.masking import Masking
from md2e_core.outputs.scan import ANGLE_INCREMENT, ANGLE_MIN, Scanner, ScanSettings
from md2e_core.picture.files import to_uint16
from md2e_core.picture.preview import preview

Fields = dict[str, Any]  # All but the header. `data` is a flat uint8 array.
FLOAT32 = 7
BLIND_ABOVE = 0.8  # The share of pixels that are unknown.


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def image_fields(pixels: np.ndarray, encoding: str) -> Fields:
    height, width = pixels.shape[:2]
    step = pixels.nbytes // height
    return {
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": 0,
        "step": step,
        "data": _bytes(pixels),
    }


def camera_fields(camera: Camera) -> Fields:
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.hstack([camera.matrix, np.zeros((3, 1))]).ravel(),
        "binning_x": 0,
        "binning_y": 0,
    }


def cloud_fields(cloud: np.ndarray, dense: bool) -> Fields:
    height, width, count = cloud.shape
    names = ("x", "y", "z", "rgb")[:count]
    return {
        "height": height,
        "width": width,
        "fields": [
            {"name": name, "offset": 4 * i, "datatype": FLOAT32, "count": 1}
            for i, name in enumerate(names)
        ],
        "is_bigendian": False,
        "point_step": 4 * count,
        "row_step": 4 * count * width,
        "data": _bytes(cloud),
        "is_dense": dense,
    }


def scan_fields(ranges: np.ndarray, longest: float) -> Fields:
    return {
        "angle_min": ANGLE_MIN,
        "angle_max": ANGLE_MIN + ANGLE_INCREMENT * (len(ranges) - 1),
        "angle_increment": ANGLE_INCREMENT,
        "time_increment": 0.0,
        "scan_time": 0.0,
        "range_min": 0.0,
        "range_max": longest,
        "ranges": ranges,
        "intensities": np.empty(0, np.float32),
    }


class Outputs:
    def __init__(
        self, frame: DepthFrame, frame_id: str, settings: Settings, scanner: Scanner
    ) -> None:
        self.frame, self._frame_id = frame, frame_id
        self._settings, self._scanner = settings, scanner

    @cached_property
    def masked(self) -> np.ndarray:
        return self.frame.masked_depth(self._settings[Masking])

    @cached_property
    def blind(self) -> bool:
        """Whether so little is known that a robot should not drive on it."""
        return bool(np.isnan(self.masked[::8, ::8]).mean() > BLIND_ABOVE)

    def cloud(self, depth: np.ndarray) -> Fields:
        settings = self._settings[CloudSettings]
        cloud = coloured_cloud(depth, self.frame.rgb, self.frame.camera, settings)
        return cloud_fields(cloud, dense=not settings.organised)

    def clearing_points(self) -> Fields:
        return cloud_fields(clearing_cloud(self.frame, self._settings[Masking]), dense=True)

    def scan(self) -> Fields:
        settings = self._settings[ScanSettings]
        ranges = self._scanner(self.frame, self._settings[Masking], settings)
        return scan_fields(ranges, settings.scan_range)

    def withheld(self, topic: str) -> Note | None:
        """Why this frame has no message for `topic`."""
        if topic == "scan" and self.frame.mount is None:
            ground_frame = self._settings[CameraSettings].ground_frame
            text = f"no scan is given, as TF does not put the camera above {ground_frame!r}"
            return Note("scan", text)
        # A cloud cannot say `unknown`, and an empty one says that nothing is in the way.
        if topic == "obstacles" and self.blind:
            return Note("obstacles", "no obstacles are given, as nearly all depth is unknown")
        return None

    def message(self, topic: str) -> tuple[str, str, Fields]:
        """Its sensor_msgs type, frame and fields."""
        kind, fields = TOPICS[topic]
        ground_frame = self._settings[CameraSettings].ground_frame.removeprefix("/")
        return kind, ground_frame if topic == "scan" else self._frame_id, fields(self)


# Each topic's sensor_msgs type and fields, the most urgent first.
TOPICS: dict[str, tuple[str, Callable[[Outputs], Fields]]] = {
    "depth/camera_info": ("CameraInfo", lambda o: camera_fields(o.frame.camera)),
    "depth/image": ("Image", lambda o: image_fields(o.masked, "32FC1")),
    "scan": ("LaserScan", Outputs.scan),
    "obstacles": ("PointCloud2", lambda o: o.cloud(without_floor(o.frame, o.masked))),
    "points": ("PointCloud2", lambda o: o.cloud(o.masked)),
    "depth/image_raw": ("Image", lambda o: image_fields(to_uint16(o.masked), "16UC1")),
    "color/camera_info": ("CameraInfo", lambda o: camera_fields(o.frame.camera)),
    "color/image": ("Image", lambda o: image_fields(o.frame.rgb, "rgb8")),
    "clearing_points": ("PointCloud2", Outputs.clearing_points),
    "edges": (
        "Image",
        lambda o: image_fields(cv2.convertScaleAbs(o.frame.edges, alpha=255), "mono8"),
    ),
    "preview": ("Image", lambda o: image_fields(preview(o.masked), "rgb8")),
}
