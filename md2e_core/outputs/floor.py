"""Which cells are floor that a robot may drive on."""

import numpy as np

from md2e_core.frame import DepthFrame

LOWEST = 0.04  # Metres. What is 5 cm high must show above it.
DROP, DROP_PER_METRE = 0.06, 0.04  # Metres beneath the floor.


def heights(frame: DepthFrame) -> np.ndarray:
    """Float32 (h, w): metres above the floor of a frame that has a `mount`."""
    view = frame.mounted()
    return np.asarray(view.origin[2] + frame.prediction.depth * view.z)


def in_a_drop(frame: DepthFrame) -> np.ndarray:
    """Boolean (h, w): beneath the floor by more than depth errs."""
    away = frame.prediction.depth * frame.mounted().level
    return np.asarray(heights(frame) < -(DROP + DROP_PER_METRE * away))


def on_floor(frame: DepthFrame) -> np.ndarray:
    """Boolean (h, w). With a `mount`, it holds all that is flat on the floor, and no drop."""
    ground = frame.prediction.ground > 0.5
    if frame.mount is None:
        return ground
    return np.asarray((ground | (heights(frame) < LOWEST)) & ~in_a_drop(frame))
