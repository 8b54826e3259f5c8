"""Measured points as evidence: ranges, landmarks and the floor's. They also correct shape."""

import math
from collections.abc import Iterator

import numpy as np

from md2e_core.backends.protocol import UNKNOWN
from md2e_core.frame import DepthFrame
from md2e_core.outputs.masking import MAYBE_SKY
from md2e_core.scale.correction import OUTLIER, fit
from md2e_core.scale.evidence import Anchor, AnchorStatus, Reading, Shape, Step

MAX_MEASUREMENTS = 80  # Of one anchor; more are thinned evenly.
PICTURE_PLACES = 48
MIN_CHECKED = 5  # Points that vouch for each other.
# Between the two ends of each of these, an anchor's weight falls from whole to none.
INLIER_SHARES, FACTORS, AGES = (0.6, 0.45), (15, 30), (0.5, 1.0)
DRIFT = 0.3  # In log depth a second, where the robot's motion is not compensated.


def thinned(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    # Steps of the golden ratio do not lock on to the rows of an ordered cloud.
    return (np.arange(most) * 0.6180339887 % 1 * count).astype(int)


def fading(value: float, ends: tuple[float, float]) -> float:
    return float(min(max((ends[1] - value) / (ends[1] - ends[0]), 0.0), 1.0))


def _places(frame: DepthFrame, shares: np.ndarray) -> np.ndarray:
    """(N, 2) rows and columns in 0..1, with log depth added; NaN in the sky."""
    prediction = frame.prediction
    cells = tuple((shares * prediction.depth.shape).astype(int).T)
    empty = (prediction.sky[cells] > MAYBE_SKY) | (prediction.error[cells] >= UNKNOWN)
    depth = np.where(empty, np.nan, prediction.depth[cells])
    return np.column_stack([shares, np.log(depth)])


def picture_places(frame: DepthFrame) -> np.ndarray:
    steps = np.arange(PICTURE_PLACES) + 0.5
    places = _places(frame, np.column_stack([steps / PICTURE_PLACES, steps * 0.6180339887 % 1]))
    solid = np.isfinite(places[:, 2])
    return places[solid] if solid.any() else np.nan_to_num(places)


def _measure(anchor: Anchor, frame: DepthFrame, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Places in the picture, and log(measured / predicted depth) at each."""
    points = anchor.points[thinned(len(anchor.points), 50 * MAX_MEASUREMENTS)]
    points = points[np.isfinite(points).all(1) & (points[:, 2] > 0.01)]
    shares = (frame.camera.project(points)[:, ::-1] + 0.5) / frame.camera.shape
    seen = ((shares >= 0) & (shares < 1)).all(1)
    places = _places(frame, shares[seen])
    log_ratios = np.log(points[seen, 2]) - places[:, 2]
    kept = np.flatnonzero(np.isfinite(log_ratios))
    if anchor.nearest:
        # The echo may come from any part of the cone, so nearly all of it must be in view.
        whole = len(kept) and seen.sum() >= 0.8 * len(anchor.points)
        kept = kept[np.argsort(log_ratios[kept])[[int(0.95 * len(kept))]]] if whole else kept[:0]
    kept = kept[thinned(len(kept), most)]
    return places[kept], log_ratios[kept]


def weighed(
    anchor: Anchor, step: Step, alone: bool = False, most: int = MAX_MEASUREMENTS
) -> Iterator[Reading | Shape]:
    """The anchor's evidence, if it is believable. Its status goes into the step."""
    places, log_ratios = _measure(anchor, step.frame, most)
    if not len(places):
        step.statuses[anchor.name] = AnchorStatus("no point in view")
        return
    found = fit(places, log_ratios, picture_places(step.frame))
    inliers, total = int((abs(found.misses) < OUTLIER).sum()), len(places)
    doubts = {
        "rejected: most points disagree with the picture": fading(inliers / total, INLIER_SHARES),
        f"rejected: it asks for {math.exp(found.log_gain):.3g} times the depth": fading(
            math.exp(abs(found.log_gain)), FACTORS
        ),
        f"stale: it is {anchor.age:.2f} s from the picture": fading(anchor.age, AGES),
    }
    weight = math.prod(doubts.values())
    state = "active" if weight else min(doubts, key=doubts.__getitem__)
    residual = math.expm1(min(float(np.median(abs(found.misses))), 10))
    step.statuses[anchor.name] = AnchorStatus(state, inliers, total, residual)
    if weight:
        # The last term takes the deviation to infinity as the weight goes to zero.
        deviation = math.hypot(found.deviation, DRIFT * anchor.age, 0.1 * (1 / weight - 1))
        alone = alone or total < MIN_CHECKED
        yield Reading(anchor.name, found.log_gain, deviation, anchor.stamp, alone)
        yield Shape(anchor.name, places, log_ratios - found.log_gain, found.correction, weight)


def anchor_evidence(step: Step) -> Iterator[Reading | Shape]:
    for anchor in step.anchors:
        yield from weighed(anchor, step)
