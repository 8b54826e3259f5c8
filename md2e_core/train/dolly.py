"""A dolly zoom of a frame with full depth: much the same framing, through another lens.

Among crops, a narrow lens always shows little and shows it blurred. Here only perspective tells.
"""

from dataclasses import replace

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.sample import Truth
from md2e_core.picture.resize import resize_map

MIN_DENSITY = 0.95  # Share of pixels with depth.
CELLS = 160  # Across the picture, for working out what the moved camera sees.
NEAREST = 0.1  # Metres from the moved camera.


def can_dolly(truth: Truth) -> bool:
    return truth.camera is not None and np.isfinite(truth.depth).mean() >= MIN_DENSITY


def dollied(truth: Truth, zoom: float) -> Truth:
    """The focal length times `zoom`, from a spot on the axis that keeps the frame filled.

    A wider lens has to move forward, so things close by can hold it short of `zoom`.
    """
    rgb, depth, camera = truth
    assert camera is not None
    coarse = camera.resized(CELLS, round(CELLS * camera.height / camera.width))
    z = resize_map(depth, coarse.shape, cv2.INTER_NEAREST_EXACT)
    closest, near, far = np.quantile(z[np.isfinite(z)], (0.03, 0.15, 0.75)).tolist()
    if zoom > 1:
        back = (zoom - 1) * near
    else:
        back = max((zoom - 1) * far, -0.65 * closest)
        zoom = 1 + back / far
    # For each new pixel, the old one's distance from the principal point over its own.
    shrink = cv2.GaussianBlur((1 + back * _inverse_seen(z, coarse, zoom, back)) / zoom, (0, 0), 1.5)
    rgb = cv2.remap(rgb, *_origins(shrink, camera), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    origins = _origins(shrink, camera.resized(*depth.shape[::-1]))
    depth = cv2.remap(depth, *origins, cv2.INTER_NEAREST, borderValue=(np.nan,)) + back
    depth[depth < NEAREST] = np.nan
    return Truth(rgb, depth, replace(camera, fx=zoom * camera.fx, fy=zoom * camera.fy))


def _inverse_seen(z: np.ndarray, camera: Camera, zoom: float, back: float) -> np.ndarray:
    """The old inverse depth of what each pixel shows once the camera has moved `back` metres."""
    ahead = np.isfinite(z) & (z + back > NEAREST)
    points = camera.rays()[ahead] * z[ahead, None] + (0, 0, back)
    u, v = np.rint(camera.project(points * (zoom, zoom, 1))).astype(int).T
    seen = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    inverse = np.zeros(camera.shape, np.float32)
    np.maximum.at(inverse.ravel(), (v * camera.width + u)[seen], 1 / z[ahead][seen])
    # Far things would show through the cracks in near ones.
    cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8), inverse)
    holes = inverse == 0
    if holes.all():
        return inverse
    _, neighbour = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(inverse[~holes][neighbour - 1])


def _origins(shrink: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    (x, y), shrink = camera.slopes(), resize_map(shrink, camera.shape)
    columns, rows = shrink * (x * camera.fx) + camera.cx, shrink * (y * camera.fy) + camera.cy
    return columns.astype(np.float32), rows.astype(np.float32)
