"""sensor_msgs/CameraInfo to a `Camera`, and choosing whose intrinsics to believe."""

import math
from typing import Any

import numpy as np

from md2e_core.camera import DISTORTION_MODELS, Camera
from md2e_core.errors import InputError
from md2e_core.notes import Note

MAX_CENTRE_OFFSET = 0.35  # Of the sensor's size.
FISHEYE = {"equidistant", "fisheye", "kannala_brandt", "kannala_brandt4", "equi"}
# OpenCV's one model, of which these name shorter and longer forms.
POLYNOMIAL = {"", "plumb_bob", "rational_polynomial", "radtan", "brown_conrady"}


def sibling_info_topic(image_topic: str) -> str:
    """Where image_transport puts the CameraInfo of an image topic."""
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def is_rectified(image_topic: str) -> bool:
    """By image_pipeline's naming: image_rect, image_rect_color, and so on."""
    return any(word.startswith("rect") for word in image_topic.replace("/", "_").split("_"))


def _lens(name: str, terms: np.ndarray) -> tuple[tuple[float, ...], str]:
    """Coefficients and their model, whatever zeros a driver added or left off."""
    key = "_".join(name.lower().replace("-", " ").split())
    models = ["equidistant"] if key in FISHEYE else ["plumb_bob", "rational_polynomial"]
    # Of three terms, the last may be radial or tangential. One alone is likely a slip.
    if key in FISHEYE | POLYNOMIAL and len(terms) not in (1, 3):
        forms = [(count, model) for model in models for count in DISTORTION_MODELS[model]]
        for count, model in sorted(forms, key=lambda form: form[0] != len(terms)):
            if not terms[count:].any():
                return (*terms[:count].tolist(), *[0.0] * (count - len(terms))), model
    return tuple(terms.tolist()), "equidistant" if key in FISHEYE else name[:40]


def _check_centre(cx: float, cy: float, width: int, height: int) -> None:
    across, down = cx / width - 0.5, cy / height - 0.5
    what = f"the principal point ({cx:g}, {cy:g})"
    if max(abs(across), abs(down)) > MAX_CENTRE_OFFSET:
        raise InputError(f"{what} is implausible for {width}x{height}")
    # No lens is mounted so far along the diagonal, and none is measured in round numbers.
    limit = 0.06 if (2 * cx).is_integer() and (2 * cy).is_integer() else 0.15
    if across * down > 0 and min(abs(across), abs(down)) > limit:
        raise InputError(
            f"{what} is the centre of about {2 * cx:.0f}x{2 * cy:.0f}, not of {width}x{height}"
        )


def _numbers(info: Any, name: str) -> np.ndarray:
    """ROS 1 bags spell the fields in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)


def _offset_notes(info: Any) -> list[Note]:
    fx, tx, fy, ty = _numbers(info, "p")[[0, 3, 5, 7]].tolist()
    if not (fx > 0 and fy > 0 and math.hypot(tx / fx, ty / fy) > 0.001):
        return []
    text = (
        f"CameraInfo's P puts this camera {0 - tx / fx:.3f} m right of and {0 - ty / fy:.3f} m "
        "below its stereo partner: if the image's frame is the partner's, set frame_id to this "
        "camera's own"
    )
    return [Note("offset", text)]


def decode_camera(info: Any, width: int, height: int, rectified: bool = False) -> Camera | None:
    """The camera of a picture of this size, or None from a driver that is not calibrated."""
    k, p, d = (_numbers(info, name) for name in "kpd")
    if not k.any() and not p.any():
        return None
    size = (info.width or width, info.height or height)
    fx, fy, cx, cy = (
        p[[0, 5, 2, 6]] if (rectified and p.any()) or not k.any() else k[[0, 4, 2, 5]]
    ).tolist()
    lens, model = ((), "plumb_bob") if rectified else _lens(info.distortion_model, d)
    camera = Camera(*size, fx, fy, cx, cy, lens, model)
    _check_centre(cx, cy, *size)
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
            return camera, "camera_info", _offset_notes(info)
    except InputError as error:
        notes = [Note("camera_info", f"CameraInfo is ignored: {error}")]
    if horizontal_fov:
        return Camera.from_fov(width, height, horizontal_fov), "horizontal_fov", notes
    return None, "estimated", notes
