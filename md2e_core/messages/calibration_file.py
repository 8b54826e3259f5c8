"""A ROS calibration file, as the CameraInfo that its driver would publish."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from md2e_core.errors import InputError
from md2e_core.messages.camera_info import decode_camera

# The message's fields, and their names in camera_calibration's file.
NAMES = {
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "p": "projection_matrix",
}
REGION = ("x_offset", "y_offset", "width", "height")


def _field(fields: dict[str, Any], name: str, default: object = None) -> Any:
    value = next(
        (fields[key] for key in (NAMES[name], name, name.upper()) if key in fields), default
    )
    if value is None:
        raise ValueError(f"it has no {NAMES[name]}")
    return value["data"] if isinstance(value, dict) else value


def read_calibration(path: Path) -> Any:
    """camera_calibration's YAML, or a message saved from `ros2 topic echo`."""
    try:
        # All is read as text: YAML 1.1 does not take 1e-05 for a number.
        fields = next(yaml.load_all(path.read_bytes(), yaml.BaseLoader), None)
        if not isinstance(fields, dict):
            raise ValueError("it must hold `key: value` lines, as ost.yaml does")
        k, d, p = (
            [float(number) for number in _field(fields, name, default)]
            for name, default in (("k", None), ("d", []), ("p", [0] * 12))
        )
        if (len(k), len(p)) != (9, 12):
            raise ValueError("its camera matrix needs 9 numbers, and its projection matrix 12")
        width, height = (int(float(_field(fields, name))) for name in ("width", "height"))
        info = SimpleNamespace(width=width, height=height, k=k, d=d, p=p)
        info.distortion_model = str(fields.get("distortion_model", ""))
        info.binning_x, info.binning_y = (int(fields.get(f"binning_{axis}", 0)) for axis in "xy")
        info.roi = SimpleNamespace(
            **{key: int(fields.get("roi", {}).get(key, 0)) for key in REGION}
        )
        size = info.roi.width or width, info.roi.height or height
        if min(size) <= 0 or decode_camera(info, *size) is None:
            raise ValueError("its size or its camera matrix is zero")
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not a usable ROS calibration: {cause}") from error
    return info
