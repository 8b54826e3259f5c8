"""Metric facts that a robot already has, turned into a correction that fades without them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera
from md2e_core.errors import InputError
from md2e_core.frame import DepthFrame
from md2e_core.outputs.masking import MAYBE_SKY
from md2e_core.scale.correction import OUTLIER, Correction, fit
from md2e_core.scale.floor import find_floor

MAX_MEASUREMENTS = 80  # Of one anchor; more are thinned evenly.
FLOOR_MEASUREMENTS = 12
MIN_INLIER_SHARE = 0.55
MAX_SPREAD = 0.35  # In log depth: how far an inlier may be from its anchor's median.
MAX_FACTOR = 4.0
# With no second measurement to agree with, only a modest correction is believed. It is also all
# that tells a table top from a floor when nothing else is in view.
MAX_UNCHECKED_FACTOR = 1.7
MIN_CHECKED = 5
SCALE_FADE, LOCAL_FADE = 2.0, 0.2  # Seconds. The local part is tied to pixels, which move.


@dataclass(frozen=True, eq=False)
class Anchor:
    """Measured points, (N, 3) metres in the optical frame. Those not finite are ignored.

    With `nearest`, they span the front of a range sensor's cone, and only one need be a surface.
    """

    name: str
    points: np.ndarray
    nearest: bool = False

    def __post_init__(self) -> None:
        points = np.asarray(self.points, np.float32)
        if points.size and (points.ndim != 2 or points.shape[1] != 3):
            raise InputError(f"anchor points must have the shape (N, 3), not {points.shape}")
        object.__setattr__(self, "points", points.reshape(-1, 3))


class AnchorStatus(NamedTuple):
    state: str  # "active", or why the anchor was not used.
    inliers: int = 0
    total: int = 0
    residual: float = math.nan  # The median miss, as a share of depth.


def unused_notes(statuses: Mapping[str, AnchorStatus]) -> dict[str, str]:
    """A line for the user on each anchor that had no effect."""
    return {
        name: f"the anchor {name} is not used ({status.state})"
        for name, status in statuses.items()
        if status.state != "active"
    }


class _Measurements(NamedTuple):
    places: np.ndarray
    log_ratios: np.ndarray
    checkable: bool


def _thinned(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    # Steps of the golden ratio do not lock on to the rows of an ordered cloud.
    return (np.arange(most) * 0.6180339887 % 1 * count).astype(int)


def _measure(
    anchor: Anchor, depth: np.ndarray, camera: Camera, checkable: bool = True
) -> _Measurements:
    points = anchor.points[_thinned(len(anchor.points), 50 * MAX_MEASUREMENTS)]
    points = points[np.isfinite(points).all(1) & (points[:, 2] > 0.01)]
    shares = (camera.project(points)[:, ::-1] + 0.5) / depth.shape
    seen = ((shares >= 0) & (shares < 1)).all(1)
    places = np.column_stack(
        [shares[seen], np.log(depth[tuple((shares[seen] * depth.shape).astype(int).T)])]
    )
    log_ratios = np.log(points[seen, 2]) - places[:, 2]
    kept = np.flatnonzero(np.isfinite(log_ratios))
    if anchor.nearest:
        # The echo may come from any part of the cone, so nearly all of it must be in view.
        whole = len(kept) and seen.sum() >= 0.8 * len(anchor.points)
        kept = kept[np.argsort(log_ratios[kept])[[int(0.95 * len(kept))]]] if whole else kept[:0]
    kept = kept[_thinned(len(kept), MAX_MEASUREMENTS)]
    return _Measurements(places[kept], log_ratios[kept], checkable and len(kept) >= MIN_CHECKED)


def _judge(measurements: _Measurements, misses: np.ndarray) -> AnchorStatus:
    centre = float(np.median(measurements.log_ratios))
    agree = (np.abs(misses) < OUTLIER) & (np.abs(measurements.log_ratios - centre) < MAX_SPREAD)
    state = (
        "active"
        if agree.mean() >= MIN_INLIER_SHARE
        else "rejected: most points disagree with the picture"
    )
    return AnchorStatus(state, int(agree.sum()), len(agree), math.expm1(np.median(np.abs(misses))))


class Anchoring:
    """The correction of one camera, over time."""

    def __init__(self) -> None:
        self.status: dict[str, AnchorStatus] = {}
        self.scale = 1.0
        self._correction: Correction | None = None
        self._age = 0.0

    def gain(
        self, frame: DepthFrame, anchors: Sequence[Anchor], camera_height: float, interval: float
    ) -> float | np.ndarray:
        self.status, self._age = {}, self._age + interval
        if (anchors or camera_height) and (
            correction := self._fit(self._gather(frame, anchors, camera_height))
        ):
            self._correction, self._age = correction, 0.0
        if self._correction is None:
            return 1.0
        self.scale = math.exp(self._correction.log_scale * math.exp(-self._age / SCALE_FADE))
        if self._age > 5 * LOCAL_FADE:
            return self.scale
        local = self._correction.local(frame.prediction.depth) * math.exp(-self._age / LOCAL_FADE)
        return np.asarray(self.scale * np.exp(local))

    def _gather(
        self, frame: DepthFrame, anchors: Sequence[Anchor], camera_height: float
    ) -> dict[str, _Measurements]:
        depth = np.where(
            frame.prediction.sky > MAYBE_SKY, np.float32(np.nan), frame.prediction.depth
        )
        camera = frame.camera.resized(*depth.shape[::-1])
        gathered = {anchor.name: _measure(anchor, depth, camera) for anchor in anchors}
        if camera_height and (floor := find_floor(depth, camera)):
            points = floor.points[_thinned(len(floor.points), FLOOR_MEASUREMENTS)] * (
                camera_height / floor.height
            )
            gathered["floor"] = _measure(Anchor("floor", points), depth, camera, checkable=False)
        elif camera_height:
            self.status["floor"] = AnchorStatus("no floor in view")
        for name, (_, log_ratios, checkable) in gathered.items():
            if not len(log_ratios):
                self.status[name] = AnchorStatus("no point in view")
                continue
            factor, limit = (
                math.exp(np.median(log_ratios)),
                MAX_FACTOR if checkable else MAX_UNCHECKED_FACTOR,
            )
            if not 1 / limit < factor < limit:
                self.status[name] = AnchorStatus(
                    f"rejected: it asks for {factor:.2g} times the depth", 0, len(log_ratios)
                )
        return {name: part for name, part in gathered.items() if name not in self.status}

    def _fit(self, gathered: dict[str, _Measurements]) -> Correction | None:
        """Fit all anchors together, then again without any that most of its own points fail."""
        if not gathered:
            return None
        parts = gathered.values()
        correction, misses = fit(
            np.vstack([p.places for p in parts]), np.hstack([p.log_ratios for p in parts])
        )
        ends = np.cumsum([len(part.places) for part in parts])
        for name, own in zip(gathered, np.split(misses, ends[:-1]), strict=True):
            self.status[name] = _judge(gathered[name], own)
        worst = min(gathered, key=lambda name: self.status[name].inliers / self.status[name].total)
        if self.status[worst].state == "active":
            return correction
        return self._fit({name: part for name, part in gathered.items() if name != worst})
