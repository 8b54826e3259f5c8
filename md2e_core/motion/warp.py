"""A picture's maps as they look after the camera has moved, and where the new picture agrees."""

from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.motion.tracking import Motion
from md2e_core.picture.framing import with_maps

NOISE = 7  # Levels of a colour, after its blur.
SLIP = 0.5  # Of the contrast around a cell: what one cell of error makes.
MARGIN = np.ones((7, 7), np.uint8)  # A new thing may match what it hides in places.
AROUND = np.ones((3, 3), np.uint8)


class Warped(NamedTuple):
    prediction: Prediction
    outside: np.ndarray  # Boolean (h, w): newly in view.
    changed: np.ndarray  # Boolean (h, w): not explained by the camera's motion.


def _origins(depth: np.ndarray, motion: Motion, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """(h, w, 2): the old pixel of each new one. And (h, w): each old cell's new depth."""
    turn, (x, y) = camera.matrix @ cv2.Rodrigues(motion.turn)[0], camera.slopes()
    rows = np.column_stack([turn, camera.matrix @ motion.shift]).astype(np.float32)
    u, v, z = ((a * x + (b * y + c)) * depth + shift for a, b, c, shift in rows)
    z = np.maximum(z, np.float32(1e-3))
    here = cv2.transform(camera.rays(), camera.matrix[:2])
    flow = cv2.merge([u / z, v / z]) - here
    # The flow is known where it starts, so it is looked up one step back.
    flow = cv2.remap(flow, here - flow, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    return here - flow, z


def _changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    exposure = tuple(np.subtract(cv2.mean(after), cv2.mean(before)))
    before = cv2.add(before, exposure)
    contrast = cv2.min(*(cv2.morphologyEx(p, cv2.MORPH_GRADIENT, AROUND) for p in (before, after)))
    excess = cv2.addWeighted(cv2.absdiff(before, after), 1, contrast, -SLIP, 0)
    return np.asarray(~cv2.inRange(cv2.blur(excess, (3, 3)), (0,) * 3, (NOISE,) * 3))


def warped(
    prediction: Prediction, before: np.ndarray, after: np.ndarray, motion: Motion, camera: Camera
) -> Warped:
    """The two pictures are uint8 (h, w, 3), of the maps' size."""
    origins, depth = _origins(prediction.depth, motion, camera)
    cells = cv2.convertMaps(origins, None, cv2.CV_16SC2, nninterpolation=True)[0]

    def moved(values: np.ndarray, places: np.ndarray = cells, how: int = 0) -> np.ndarray:
        return np.asarray(cv2.remap(values, places, None, how, None, cv2.BORDER_REPLICATE))

    inside = cv2.inRange(cells, (0, 0), (camera.width - 1, camera.height - 1))
    changed = _changed(moved(before, origins, cv2.INTER_LINEAR), after) & inside
    maps = with_maps(prediction._replace(depth=depth, enlarged=None), moved)
    return Warped(maps, inside == 0, cv2.dilate(changed, MARGIN) > 0)
