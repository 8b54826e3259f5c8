"""The one resize that training and inference share: the SQE measures in cycles per pixel."""

import math

import cv2
import numpy as np

from md2e_core.model.spec import PATCH

Shape = tuple[int, int]  # Height, width.


def network_shape(shape: Shape, tokens: int) -> Shape:
    """The input of about `tokens` whole patches that keeps the picture's aspect ratio."""
    height, width = shape
    aspect = max(shape) / min(shape)
    short = max(2, round(math.sqrt(tokens / aspect)))
    long = round(short * aspect)
    return (short * PATCH, long * PATCH) if height <= width else (long * PATCH, short * PATCH)


def _steps(source: Shape, target: Shape) -> list[tuple[Shape, int]]:
    """The shapes that a picture passes through, each with OpenCV's interpolation."""
    steps = []
    # OpenCV halves several times faster than it shrinks by any other factor.
    while source[0] >= 2 * target[0] and source[1] >= 2 * target[1]:
        source = (source[0] // 2, source[1] // 2)
        steps.append((source, cv2.INTER_AREA))
    shrinks = source[0] >= target[0] and source[1] >= target[1]
    return [*steps, (target, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)]


def resize_image(image: np.ndarray, shape: Shape) -> np.ndarray:
    """Resize (H, W, ...) to `shape`, averaging over areas when it shrinks."""
    for step, how in _steps(image.shape[:2], shape):
        image = resize_map(image, step, how)
    return image


def resize_map(values: np.ndarray, shape: Shape, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resize (H, W) to `shape`; bilinear by default, which never overshoots."""
    return cv2.resize(values, shape[::-1], interpolation=how)


def resize_matrices(source: Shape, target: Shape) -> list[np.ndarray]:
    """`resize_image` for a GPU: (h, H) and (w, W) weights, read off OpenCV itself."""
    matrices = [np.eye(length, dtype=np.float32) for length in source]
    for shape, how in _steps(source, target):
        matrices = [resize_map(matrices[i], (shape[i], source[i]), how) for i in (0, 1)]
    return matrices
