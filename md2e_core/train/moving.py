"""Views of a frame with full depth from another spot: dolly zooms, and low and near cameras.

Among crops, a narrow lens always shows little and shows it blurred, and no camera is low or near.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.sample import Truth
from md2e_core.picture.resize import resize_map
from md2e_core.scale.plane import fit_plane

MIN_DENSITY = 0.8  # Share of pixels with depth.
CELLS = 160  # Across the picture, for working out what the moved camera sees.
NEAREST = 0.1  # Metres from the moved camera.
HIDDEN = 0.12  # In log depth. Past it, the old camera saw something else there.
LOW_HEIGHTS, NEAR_SHARES = (0.15, 0.7), (0.35, 0.7)
MIN_FLOOR, MIN_KNOWN = 0.1, 0.65  # Shares of the old picture, and of the new.


def can_move(truth: Truth) -> bool:
    return truth.camera is not None and float(np.isfinite(truth.depth).mean()) >= MIN_DENSITY


def dollied(truth: Truth, zoom: float) -> Truth:
    """The focal length times `zoom`, from a spot on the axis that keeps the frame filled.

    A wider lens has to move forward, so things close by can hold it short of `zoom`.
    """
    assert truth.camera is not None
    z = truth.depth[::4, ::4]
    closest, near, far = np.quantile(z[np.isfinite(z)], (0.03, 0.15, 0.75)).tolist()
    if zoom > 1:
        back = (zoom - 1) * near
    else:
        back = max((zoom - 1) * far, -0.65 * closest)
        zoom = 1 + back / far
    return seen_from(truth, np.array([0, 0, -back]), np.eye(3), zoom)


def lowered_or_nearer(truth: Truth, rng: np.random.Generator) -> Truth:
    """From a ground robot's height if there is floor to stand on, else from closer by.

    The frame as it was, if too much of the new view was hidden.
    """
    assert truth.camera is not None
    points = truth.camera.resized(*truth.depth.shape[::-1]).unproject(truth.depth, 4)
    known = np.isfinite(points[..., 2])
    floor = (
        points[known & (truth.ground[::4, ::4] > 0.5)] if truth.ground is not None else points[:0]
    )
    if len(floor) > MIN_FLOOR * known.size:
        plane = fit_plane(floor)
        down, height = plane / np.linalg.norm(plane), rng.uniform(*LOW_HEIGHTS)
        target = floor[floor[:, 2] <= np.quantile(floor[:, 2], 0.3)].mean(0)
        ahead = _unit(target - (target @ down) * down)
        position = target - height * (down + rng.uniform(1.5, 2.5) * ahead)
        ahead = ahead + math.tan(rng.uniform(0, 0.25)) * down
    else:
        rows, columns = (slice(side // 4, -side // 4) for side in known.shape)
        ahead, down = rng.choice(points[rows, columns][known[rows, columns]]), np.array([0, 1, 0])
        position = ahead * (1 - rng.uniform(*NEAR_SHARES))
    right = _unit(np.cross(down, ahead))
    axes = np.stack([right, np.cross(_unit(ahead), right), _unit(ahead)])
    moved = seen_from(truth, position, axes, 1)
    return moved if np.isfinite(moved.depth).mean() > MIN_KNOWN else truth


def _unit(vector: np.ndarray) -> np.ndarray:
    return np.asarray(vector / np.linalg.norm(vector))


def seen_from(truth: Truth, position: np.ndarray, axes: np.ndarray, zoom: float) -> Truth:
    """`position` and the rows of `axes` are the new camera's, in the old one's frame."""
    old = truth.camera
    assert old is not None
    new = replace(old, fx=zoom * old.fx, fy=zoom * old.fy)
    position, axes = position.astype(np.float32), axes.astype(np.float32)
    coarse = new.resized(CELLS, round(CELLS * new.height / new.width))
    fine = old.resized(2 * coarse.width, 2 * coarse.height)
    points = fine.unproject(resize_map(truth.depth, fine.shape, cv2.INTER_NEAREST_EXACT))
    inverse = _inverse_seen((points.reshape(-1, 3) - position) @ axes.T, coarse)
    source = coarse.rays() @ axes + position * cv2.GaussianBlur(inverse, (0, 0), 1)[..., None]
    slopes = source[..., :2] / np.maximum(source[..., 2:], 1e-3)

    def fetched(values: np.ndarray, how: int, border: int) -> np.ndarray:
        lens = old.resized(*values.shape[1::-1])
        pixels = (slopes * (lens.fx, lens.fy) + (lens.cx, lens.cy)).astype(np.float32)
        across, down = cv2.split(resize_map(pixels, lens.shape))
        return cv2.remap(values, across, down, how, borderMode=border, borderValue=(math.nan,))

    shape = truth.depth.shape
    z = (old.resized(*shape[::-1]).unproject(truth.depth) - position) @ axes[2]
    depth = fetched(z, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    expected = depth * resize_map(inverse, shape)
    depth[(depth < NEAREST) | (abs(expected - 1) > HIDDEN)] = np.nan
    ground = truth.ground
    if ground is not None:
        ground = fetched(ground, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) + 0 * depth
    return Truth(fetched(truth.rgb, cv2.INTER_LINEAR, cv2.BORDER_REFLECT), depth, new, ground)


def _inverse_seen(points: np.ndarray, camera: Camera) -> np.ndarray:
    """The inverse depth of the nearest point in each pixel, or of a neighbour's."""
    points = points.compress(points[:, 2] > NEAREST, 0)
    u, v = np.rint(camera.project(points)).astype(int).T
    seen = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    inverse = np.zeros(camera.shape, np.float32)
    np.maximum.at(inverse.ravel(), (v * camera.width + u)[seen], 1 / points[seen, 2])
    # Far things would show through the cracks in near ones.
    cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8), inverse)
    holes = inverse == 0
    if holes.all():
        return inverse
    _, neighbour = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(inverse[~holes][neighbour - 1])
