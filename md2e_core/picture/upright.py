"""Quarter turns, for cameras that are mounted sideways or upside down. Degrees are clockwise."""

import math

import cv2
import numpy as np

from md2e_core.camera import Camera

_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
HOLD_WITHIN = 55  # Degrees of roll. More than 45, so that a camera on the border does not flap.
MIN_TILT = 0.25  # Sine of the angle from straight up or down, where a picture has no upright.


def turned(pixels: np.ndarray, degrees: int) -> np.ndarray:
    return cv2.rotate(pixels, _CODES[degrees % 360]) if degrees % 360 else pixels


def turned_camera(camera: Camera, degrees: int) -> Camera:
    for _ in range(degrees % 360 // 90):
        centre = camera.height - 1 - camera.cy, camera.cx
        camera = Camera(camera.height, camera.width, camera.fy, camera.fx, *centre)
    return camera


def turn_matrix(degrees: int) -> np.ndarray:
    """(3, 3), from the optical frame to the turned picture's."""
    return np.linalg.matrix_power(
        np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), degrees % 360 // 90
    )


def upright_turn(up: np.ndarray, last: int) -> int:
    """The turn that puts `up`, a unit vector in the optical frame, at the top of the picture."""
    roll = math.degrees(math.atan2(-up[0], -up[1]))
    if math.hypot(up[0], up[1]) < MIN_TILT or abs((roll - last + 180) % 360 - 180) < HOLD_WITHIN:
        return last
    return round(roll / 90) % 4 * 90
