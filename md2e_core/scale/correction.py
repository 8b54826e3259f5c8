"""One robust fit, from scattered measurements of log(true / predicted depth) to a gain map.

A Gaussian process over picture position and predicted log depth. The two sides of a depth edge
lie far apart in that space, so a correction does not cross it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.picture.resize import resize_map

# Deviation in log depth, reach as a share of the picture, and reach in log depth.
TERMS = ((0.08, 1.0, 1.2), (0.06, 0.25, 0.25), (0.05, 0.09, 0.15))
SCALE_DEVIATION, NOISE = 1.0, 0.025
OUTLIER = 0.15
USUAL_SCATTER, MAX_ROUGHNESS = 0.08, 3.0
NODES = (12, 16, 10)  # Rows, columns and depths at which the fit is evaluated.


def _covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    rows, columns, depths = ((x[:, None] - y) ** 2 for x, y in zip(a.T, b.T, strict=True))
    covariance = np.zeros_like(rows)
    for deviation, across, along in TERMS:
        distance = (rows + columns) / across**2 + depths / along**2
        covariance += deviation**2 * np.exp(-0.5 * np.minimum(distance, 60))
    return covariance


class Correction(NamedTuple):
    """The log gain on top of a picture's scale. Over the picture, its mean is zero."""

    places: np.ndarray  # (N, 3): row and column in 0..1, and predicted log depth.
    weights: np.ndarray  # (N,).
    mean: float

    def local(self, depth: np.ndarray) -> np.ndarray:
        """Float32 (h, w): at each cell of this predicted depth."""
        log = np.log(depth)
        low, high = float(log.min()), float(log.max()) + 1e-3
        rows, columns, levels = NODES
        axes = (
            (np.arange(rows) + 0.5) / rows,
            (np.arange(columns) + 0.5) / columns,
            np.linspace(low, high, levels),
        )
        grid = np.full((rows * columns, levels), -self.mean)
        for deviation, across, along in TERMS:
            y, x, z = (
                np.exp(-0.5 * np.minimum(((axis[:, None] - place) / reach) ** 2, 60))
                for axis, place, reach in zip(
                    axes, self.places.T, (across, across, along), strict=True
                )
            )
            grid += (y[:, None] * x).reshape(rows * columns, -1) @ (
                z * self.weights * deviation**2
            ).T
        # Each picture row gets a strip of (levels, columns), in which one bilinear lookup is left.
        strips = (
            grid.reshape(rows, columns, levels)
            .transpose(0, 2, 1)
            .reshape(rows, -1)
            .astype(np.float32)
        )
        height, width = depth.shape
        strips = resize_map(strips, (height, levels * columns)).reshape(-1, columns)
        column = ((np.arange(width, dtype=np.float32) + 0.5) * (columns / width) - 0.5).clip(
            0, columns - 1
        )
        level = (log - low) * ((levels - 1) / (high - low)) + levels * np.arange(
            height, dtype=np.float32
        )[:, None]
        return cv2.remap(strips, np.tile(column, (height, 1)), level, cv2.INTER_LINEAR)


class Fit(NamedTuple):
    log_gain: float  # The mean over the picture.
    deviation: float  # Of that.
    correction: Correction
    misses: np.ndarray  # (N,): of each measurement, against the fit to the others.


def fit(places: np.ndarray, log_ratios: np.ndarray, picture: np.ndarray) -> Fit:
    """`picture` holds places that are spread evenly over it."""
    centre = float(np.median(log_ratios))
    offsets = log_ratios - centre
    # In a blurred or unusual picture the network's shape is further off, and may be bent more.
    roughness = float(np.clip(np.median(abs(offsets)) / USUAL_SCATTER, 1, MAX_ROUGHNESS))
    covariance = roughness**2 * _covariance(places, places) + SCALE_DEVIATION**2
    misses = offsets / 2
    for _ in range(3):
        noise = NOISE**2 * (1 + (1.3 * misses / OUTLIER) ** 4)
        inverse = np.linalg.inv(covariance + np.diag(noise))
        weights = inverse @ offsets
        misses = weights / inverse.diagonal()
    with_mean = roughness**2 * _covariance(places, picture).mean(1)
    shared = with_mean + SCALE_DEVIATION**2
    variance = roughness**2 * _covariance(picture, picture).mean() + SCALE_DEVIATION**2
    deviation = float(np.sqrt(max(variance - shared @ inverse @ shared, 1e-6)))
    correction = Correction(places, roughness**2 * weights, float(with_mean @ weights))
    return Fit(centre + float(shared @ weights), deviation, correction, misses)
