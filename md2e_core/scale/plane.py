"""The ground's plane among points in the optical frame. A plane p holds the points x with p.x = 1.

So p points down, and the camera is 1 / |p| above it.
"""

import math

import numpy as np

TOLERANCE = 0.04  # Of the camera's height.
MAX_PITCH, MAX_ROLL = math.radians(50), math.radians(20)
MAX_SHARE_BENEATH = 0.04
BENEATH = 1.2  # Times the plane's distance from the camera.
_TRIPLES = np.random.default_rng(0).random((96, 3))


def fit_plane(points: np.ndarray) -> np.ndarray:
    """Least squares through (N, 3) points, of which the near ones are the best known."""
    weights = 1 / points[:, 2:] ** 2
    return np.asarray(np.linalg.lstsq(points * weights, weights[:, 0], rcond=None)[0])


def is_level(planes: np.ndarray) -> np.ndarray:
    x, y, z = planes.T
    return np.asarray((np.abs(x) < y * math.tan(MAX_ROLL)) & (np.abs(z) < y * math.tan(MAX_PITCH)))


def lowest_plane(points: np.ndarray, candidates: np.ndarray, least: float) -> np.ndarray | None:
    """The level plane through the most `candidates`, and at least `least`, with nothing beneath.

    `points` is (N, 3) in the picture's order, and `candidates` is boolean (N,).
    """
    count = np.count_nonzero(candidates)
    if count < max(least, 3):
        return None
    # Later rows are likelier to be ground, so they are drawn more often.
    a, b, c = points[candidates][(np.cbrt(_TRIPLES) * count).astype(int)].transpose(1, 0, 2)
    planes = np.cross(b - a, c - a)
    planes /= (planes * a).sum(1, keepdims=True) + 1e-12
    planes = planes[is_level(planes)]
    heights = planes @ points.T
    # Far ground may slope away, so only nearby points count as beneath.
    near = points[:, 2] * np.linalg.norm(planes, axis=1, keepdims=True) < 12
    clear = ((heights > BENEATH) & near).sum(1) < MAX_SHARE_BENEATH * len(points)
    support = (1 - np.square((heights[:, candidates] - 1) / TOLERANCE)).clip(0).sum(1) * clear
    if support.max(initial=0) < least / 2:
        return None
    plane = fit_plane(points[candidates & (np.abs(heights[support.argmax()] - 1) < TOLERANCE)])
    return plane if is_level(plane) else None
