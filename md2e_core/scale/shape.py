"""The correction of a picture's shape near its anchors, which fades without them."""

import math
from collections.abc import Sequence

import numpy as np

from md2e_core.frame import DepthFrame
from md2e_core.scale.anchors import picture_places
from md2e_core.scale.correction import Correction, fit
from md2e_core.scale.evidence import Evidence, GainMap, Shape

FADE = 0.2  # Seconds. The correction is tied to pixels, which move.
FAINTEST = 0.005


class ShapeCorrector:
    def __init__(self) -> None:
        self._correction: Correction | None = None
        self._weight = 0.0

    def corrected(
        self,
        frame: DepthFrame,
        evidence: Sequence[Evidence],
        log_gain: float,
        deviation: float,
        interval: float,
    ) -> DepthFrame:
        """`frame` at this scale, and with its shape bent to the evidence."""
        local = self._from_points(frame, [e for e in evidence if isinstance(e, Shape)], interval)
        error = frame.prediction.error
        for given in (each for each in evidence if isinstance(each, GainMap)):
            exact = given.exact * given.weight
            share = given.weight / (1 + self._weight)  # Both mend the same error.
            local = local + share * (given.local - local)
            local = local + exact * (given.local + (given.log_gain - log_gain) - local)
            error = error * (1 - exact)
        gain = np.exp(local + log_gain) if isinstance(local, np.ndarray) else math.exp(log_gain)
        return frame.corrected(gain, deviation, error)

    def _from_points(
        self, frame: DepthFrame, shapes: Sequence[Shape], interval: float
    ) -> float | np.ndarray:
        self._weight *= math.exp(-interval / FADE)
        if shapes := [shape for shape in shapes if len(shape.places) > 1]:
            self._correction, self._weight = shapes[0].correction, max(s.weight for s in shapes)
        if len(shapes) > 1:
            places = np.vstack([shape.places for shape in shapes])
            offsets = np.hstack([shape.offsets * shape.weight / self._weight for shape in shapes])
            self._correction = fit(places, offsets, picture_places(frame)).correction
        if self._correction is None or self._weight < FAINTEST:
            return 0.0
        return self._correction.local(frame.prediction.depth) * self._weight
