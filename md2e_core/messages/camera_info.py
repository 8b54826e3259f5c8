"""sensor_msgs/CameraInfo to a `Camera`, and choosing whose intrinsics to believe."""

from typing import Any

import numpy as np

from md2e_core.camera import Camera
from md2e_core.errors import InputError
from md2e_core.notes import Note

MAX_CENTRE_OFFSET = 0.35  # Of the sensor's size.
ALIASES = {"fisheye": "equidistant", "": "plumb_bob"}


def sibling_info_topic(image_topic: str) -> str:
    """Where image_transport puts the CameraInfo of an image topic."""
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def is_rectified(image_topic: str) -> bool:
    """By image_pipeline's naming: image_rect, image_rect_color, and so on."""
    return any(word.startswith("rect") for word in image_topic.replace("/", "_").split("_"))


def decode_camera(info: Any, width: int, height: int, rectified: bool = False) -> Camera | None:
    """The camera of a picture of this size, or None from a driver that is not calibrated."""
    # ROS 1 bags spell the fields in capitals.
    k, p, d = (
        np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)
        for name in "kpd"
    )
    if not k.any() and not p.any():
        return None
    size = (info.width or width, info.height or height)
    fx, fy, cx, cy = (
        p[[0, 5, 2, 6]] if (rectified and p.any()) or not k.any() else k[[0, 4, 2, 5]]
    ).tolist()
    lens = ALIASES.get(info.distortion_model, info.distortion_model)
    camera = (
        Camera(*size, fx, fy, cx, cy)
        if rectified
        else Camera(*size, fx, fy, cx, cy, tuple(d), lens)
    )
    if max(abs(cx / size[0] - 0.5), abs(cy / size[1] - 0.5)) > MAX_CENTRE_OFFSET:
        raise InputError(
            f"the principal point ({cx:g}, {cy:g}) is implausible for {size[0]}x{size[1]}"
        )
    roi = info.roi
    if roi.width and roi.height:
        if roi.x_offset + roi.width > size[0] or roi.y_offset + roi.height > size[1]:
            raise InputError(f"the region of interest lies outside the {size[0]}x{size[1]} sensor")
        camera = camera.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
    binned = (
        max(1, camera.width // (info.binning_x or 1)),
        max(1, camera.height // (info.binning_y or 1)),
    )
    # Some drivers give the size after binning, and the binning too; then the size already fits.
    return (camera if camera.shape == (height, width) else camera.resized(*binned)).fitted(
        width, height
    )


def choose_camera(
    info: Any, width: int, height: int, rectified: bool, horizontal_fov: float
) -> tuple[Camera | None, str, list[Note]]:
    """The camera (None to estimate it), where it came from, and why `info` was not believed."""
    notes = []
    try:
        if info is not None and (camera := decode_camera(info, width, height, rectified)):
            return camera, "camera_info", []
    except InputError as error:
        notes = [Note("camera_info", f"CameraInfo is ignored: {error}")]
    if horizontal_fov:
        return Camera.from_fov(width, height, horizontal_fov), "horizontal_fov", notes
    return None, "estimated", notes
