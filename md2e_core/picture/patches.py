"""Masks on a coarse grid of a picture's pixels, as OpenCV has them: uint8, 255 where true."""

from typing import NamedTuple

import cv2
import numpy as np


class Patch(NamedTuple):
    """A connected part of a mask."""

    labels: np.ndarray
    label: int
    left: int
    top: int
    width: int
    height: int
    area: int

    @property
    def mask(self) -> np.ndarray:
        return (self.labels == self.label).view(np.uint8) * np.uint8(255)

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def at_edge(self) -> bool:
        beyond = self.top + self.height, self.left + self.width
        return 0 in (self.top, self.left, *np.subtract(self.labels.shape, beyond))


def patches(mask: np.ndarray, least: float = 1) -> list[Patch]:
    """Those of at least so many samples."""
    if cv2.countNonZero(mask) < least:
        return []
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4, ltype=cv2.CV_16U)
    large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= least) + 1
    return [Patch(labels, label, *stats[label].tolist()) for label in large.tolist()]


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def sides(values: np.ndarray) -> list[np.ndarray]:
    """The top, bottom, left and right lines."""
    return [values[0], values[-1], values[:, 0], values[:, -1]]


def outline(values: np.ndarray) -> np.ndarray:
    return np.concatenate(sides(values))


def coloured_like(rgb: np.ndarray, colour: np.ndarray, within: int) -> np.ndarray:
    low, high = (tuple(float(value) + step for value in colour) for step in (-within, within))
    return cv2.inRange(rgb, low, high)


def exactly_flat(grey: np.ndarray) -> np.ndarray:
    """Where a sample equals all its neighbours, as no sensor's do unless they are clipped."""
    return cv2.inRange(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3)), 0, 0)


def is_photograph(grey: np.ndarray) -> bool:
    """Rather than a simulator's picture, whose flat-shaded surfaces look like bars and panels."""
    unclipped = cv2.inRange(grey, 1, 254)
    return cv2.countNonZero(exactly_flat(grey) & unclipped) < 0.15 * grey.size
