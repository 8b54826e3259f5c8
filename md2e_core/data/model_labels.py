"""A model's outputs for a photograph, in the place of ground truth."""

import math

import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.sample import Truth
from md2e_core.frame import DepthFrame
from md2e_core.notes import Note
from md2e_core.outputs.masking import Masking
from md2e_core.picture.resize import resize_image
from md2e_core.stream import DepthStream

LONGER_SIDE = 640  # Of the stored picture. Training needs no more.
ASPECTS = (3 / 4, 4 / 3, 16 / 9)  # Pictures are cut to these, as each needs an engine of its own.
SURE = 0.8
# Doubt of the whole picture's scale is no reason to leave its shape untaught.
MASKING = Masking(min_confidence=0)


def model_labels(
    stream: DepthStream, rgb: np.ndarray, horizontal_fov: float = 0
) -> tuple[Truth | None, tuple[Note, ...]]:
    """The labels and the frame's notes. None if the picture is blank, or its anchor was no use."""
    camera = Camera.from_fov(rgb.shape[1], rgb.shape[0], horizontal_fov or 60)
    aspect = min(ASPECTS, key=lambda each: abs(math.log(each * camera.height / camera.width)))
    width, height = (
        min(camera.width, round(camera.height * aspect)),
        min(camera.height, round(camera.width / aspect)),
    )
    left, top = (camera.width - width) // 2, (camera.height - height) // 2
    shrink = min(1, LONGER_SIDE / max(width, height))
    rgb = resize_image(
        rgb[top : top + height, left : left + width],
        (round(height * shrink), round(width * shrink)),
    )
    stream.reset()
    frame = stream.step(
        rgb, 0, camera.cropped(left, top, width, height) if horizontal_fov else None
    )
    anchored = all(status.state == "active" for status in stream.anchor_status.values())
    return frame_labels(frame) if anchored else None, frame.notes


def frame_labels(frame: DepthFrame) -> Truth | None:
    """None if no pixel has depth."""
    if not np.isfinite(depth := frame.masked_depth(MASKING)).any():
        return None
    ground = np.select([frame.ground > SURE, frame.ground < 1 - SURE], [1, 0], np.nan)
    return Truth(frame.rgb, depth, frame.camera, ground.astype(np.float32))
