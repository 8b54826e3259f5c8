"""The fields of every message that a frame gives. Each is computed only when asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.frame import DepthFrame
from md2e_core.outputs.clouds import CloudSettings, clearing_cloud, coloured_cloud
from md2e_core.outputs.masking import Masking
from md2e_core.picture.files import to_uint16
from md2e_core.picture.preview import preview

Fields = dict[str, Any]  # All but the header. `data` is a flat uint8 array.
FLOAT32 = 7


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


class Outputs:
    def __init__(
        self, frame: DepthFrame, masking: Masking, cloud: CloudSettings, relative_error: float
    ) -> None:
        self.frame, self.masking, self.cloud, self.relative_error = (
            frame,
            masking,
            cloud,
            relative_error,
        )

    @cached_property
    def masked(self) -> np.ndarray:
        return self.frame.masked_depth(self.masking)

    def points(self) -> Fields:
        cloud = coloured_cloud(self.masked, self.frame.rgb, self.frame.camera, self.cloud)
        return cloud_fields(cloud, dense=not self.cloud.organised)

    def clearing_points(self) -> Fields:
        return cloud_fields(
            clearing_cloud(self.frame, self.masked, self.relative_error), dense=True
        )


# Each topic's sensor_msgs type and fields, the most urgent first.
TOPICS: dict[str, tuple[str, Callable[[Outputs], Fields]]] = {
    "depth/camera_info": ("CameraInfo", lambda o: camera_fields(o.frame.camera)),
    "depth/image": ("Image", lambda o: image_fields(o.masked, "32FC1")),
    "points": ("PointCloud2", Outputs.points),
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
