"""Showing the network only the scene, and putting its maps back where the scene was."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from md2e_core.backends.protocol import UNKNOWN, Prediction
from md2e_core.model.spec import MAPS
from md2e_core.picture.resize import Shape, resize_image, resize_map
from md2e_core.picture.scene import Box

MAX_SQUASH = 0.05


def with_maps(prediction: Prediction, change: Callable[[np.ndarray], np.ndarray]) -> Prediction:
    return Prediction._make(
        change(part) if isinstance(part, np.ndarray) else part for part in prediction
    )


def squash(shape: Shape, into: Shape) -> float:
    """How far apart two aspect ratios are, in logs."""
    return abs(math.log(shape[0] * into[1] / (shape[1] * into[0])))


def predict_fitted(
    predict: Callable[[np.ndarray], Prediction], rgb: np.ndarray, shape: Shape
) -> Prediction:
    """By a network whose input has `shape`. Where the picture does not fill it, it is mirrored."""
    scale = min(shape[0] / rgb.shape[0], shape[1] / rgb.shape[1])
    fits = squash(rgb.shape[:2], shape) < MAX_SQUASH
    rows, columns = (0 if fits else int(shape[i] - scale * rgb.shape[i]) // 4 * 2 for i in (0, 1))
    inner = resize_image(rgb, (shape[0] - 2 * rows, shape[1] - 2 * columns))
    padded = cv2.copyMakeBorder(inner, rows, rows, columns, columns, cv2.BORDER_REFLECT)
    prediction = predict(padded)._replace(enlarged=None)
    height, width = prediction.depth.shape
    top, left = rows * height // shape[0], columns * width // shape[1]
    prediction = with_maps(prediction, lambda m: m[top : height - top, left : width - left])
    return prediction._replace(focal=prediction.focal * math.sqrt(padded.size / inner.size))


def placed(prediction: Prediction, box: Box, picture: Shape, cells: Shape) -> Prediction:
    """The maps of `box`, as maps of the whole picture with so many cells."""
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count - span.start) * own / (span.stop - span.start)
        for span, side, count, own in zip(box, picture, cells, prediction.depth.shape, strict=True)
    )
    share = math.prod(span.stop - span.start for span in box) / math.prod(picture)
    return with_maps(
        prediction._replace(focal=prediction.focal * math.sqrt(share)),
        lambda m: m.take(rows.astype(int), 0, mode="clip").take(
            columns.astype(int), 1, mode="clip"
        ),
    )


def disown(prediction: Prediction, unseen: np.ndarray) -> None:
    """Take back what the network said where `unseen`, a boolean map of any size, is true."""
    cells = resize_map(unseen.view(np.uint8), prediction.depth.shape, cv2.INTER_NEAREST_EXACT) > 0
    for name in set(MAPS) - {"depth"}:
        np.copyto(getattr(prediction, name), UNKNOWN if name == "error" else 0, where=cells)
