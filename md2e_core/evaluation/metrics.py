"""Depth errors of one picture, and the benchmarks' protocols."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from md2e_core.picture.resize import resize_map

BANDS = (0, 1, 2, 4, 8, 16, 32, 64)  # Where each begins, in metres.
MIN_DEPTH = 1e-3
CHUNK = 1 << 16  # Pixels scored at a time, so that the many passes stay in the CPU's cache.
BOUNDARY_RATIOS = np.linspace(1.05, 1.25, 5)


@dataclass(frozen=True)
class Protocol:
    max_depth: float = 200.0
    crop: str = ""

    def scored(self, truth: np.ndarray) -> np.ndarray:
        """Boolean (H, W): the pixels that count."""
        height, width = truth.shape
        inside = np.zeros(truth.shape, bool)
        if self.crop == "eigen":
            rows, columns = np.array([45, 471]) * height // 480, np.array([41, 601]) * width // 640
        elif self.crop == "garg":
            # The bottom 352 x centre 1216 window exists only at KITTI's own resolution.
            tall, wide = (352, 1216) if height >= 352 and width >= 1216 else truth.shape
            rows = height - tall + (np.array([0.40810811, 0.99189189]) * tall).astype(int)
            columns = (width - wide) // 2 + (np.array([0.03594771, 0.96405229]) * wide).astype(int)
        else:
            rows, columns = np.array([0, height]), np.array([0, width])
        inside[slice(*rows), slice(*columns)] = True
        return np.asarray(inside & (truth > MIN_DEPTH) & (truth < self.max_depth))


PROTOCOLS = {"nyu": Protocol(10, "eigen"), "kitti": Protocol(80, "garg"), "ddad": Protocol(250)}


def depth_errors(depth: np.ndarray, truth: np.ndarray, source: str) -> dict[str, float]:
    """Errors of (h, w) metres against (H, W) metres; empty if no pixel counts."""
    protocol = PROTOCOLS.get(source, Protocol())
    scored = protocol.scored(truth)
    if not scored.any():
        return {}
    predicted = resize_map(depth, truth.shape)[scored].clip(MIN_DEPTH, protocol.max_depth)
    actual = truth[scored]
    ratio = predicted / actual
    scale = float(np.median(ratio, overwrite_input=True))
    totals: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for start in range(0, len(actual), CHUNK):
        part = slice(start, start + CHUNK)
        for name, values in _pixel_errors(predicted[part], actual[part], scale):
            totals[name] += values.sum(), len(values)
    errors = {name: float(total / count) for name, (total, count) in totals.items()}
    return errors | {"rmse": math.sqrt(errors["rmse"]), "scale": scale}


def _pixel_errors(
    predicted: np.ndarray, actual: np.ndarray, scale: float
) -> Iterator[tuple[str, np.ndarray]]:
    ratio = predicted / actual
    worse, relative = np.maximum(ratio, 1 / ratio), np.abs(ratio - 1)
    yield "abs_rel", relative
    yield "rmse", np.square(predicted - actual)
    yield "log10", np.log10(worse)
    yield from ((f"delta{n}", (worse < 1.25**n).astype(np.float32)) for n in (1, 2, 3))
    yield "abs_rel_aligned", np.abs(ratio / scale - 1)
    for near, far in pairwise((*BANDS, math.inf)):
        if (inside := (actual >= near) & (actual < far)).any():
            yield f"band_{near}", relative[inside]


def boundary_f1(depth: np.ndarray, truth: np.ndarray, tolerance: int = 2) -> float:
    """F1 of depth steps between neighbours, matched within `tolerance` pixels, at `depth`'s size.

    Averaged over step ratios from 1.05 to 1.25. NaN if the truth has no such step.
    """
    truth = resize_map(truth, depth.shape, cv2.INTER_NEAREST_EXACT)
    steps = [_largest_step(values) for values in (np.where(np.isnan(truth), np.nan, depth), truth)]
    window, scores = np.ones((2 * tolerance + 1,) * 2, np.uint8), []
    for ratio in BOUNDARY_RATIOS:
        found, actual = (step > ratio for step in steps)
        if actual.any():
            near_found, near_actual = (
                cv2.dilate(m.view(np.uint8), window) for m in (found, actual)
            )
            precision = near_actual[found].mean() if found.any() else 0.0
            recall = near_found[actual].mean()
            scores.append(2 * precision * recall / max(precision + recall, 1e-9))
    return float(np.mean(scores)) if scores else math.nan


def _largest_step(depth: np.ndarray) -> np.ndarray:
    log = np.log(np.minimum(depth, 1e4))
    down, right = (np.abs(np.diff(log, axis=axis, append=np.nan)) for axis in (0, 1))
    return np.asarray(np.exp(np.fmax(down, right)))
