"""Removing lens distortion. The result is the pinhole camera with the same matrix."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from md2e_core.camera import Camera


@lru_cache(maxsize=4)
def _maps(camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    make = (
        cv2.fisheye if camera.distortion_model == "equidistant" else cv2
    ).initUndistortRectifyMap
    lens = np.array(camera.distortion or (0.0,) * 4)
    whole, fraction = make(
        camera.matrix, lens, np.eye(3), camera.matrix, camera.shape[::-1], cv2.CV_16SC2
    )
    unseen = ((whole < 0) | (whole >= (camera.width, camera.height))).any(2)
    return whole, fraction, np.asarray(unseen)


def rectify(
    pixels: np.ndarray, camera: Camera, how: int = cv2.INTER_LINEAR
) -> tuple[np.ndarray, Camera, np.ndarray | None]:
    """The rectified pixels, their camera, and a boolean (H, W) of those that the lens never saw."""
    if camera.is_pinhole:
        return pixels, camera, None
    whole, fraction, unseen = _maps(camera)
    rectified = cv2.remap(pixels, whole, fraction, how, borderMode=cv2.BORDER_REPLICATE)
    return rectified, replace(camera, distortion=(), distortion_model="plumb_bob"), unseen
