"""Whether a recording's depth can be believed, judged against the model that is to learn it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from md2e_core.data.sample import Sample
from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.picture.resize import resize_map

CHECKED = 16  # Frames, spread over the recording.
MAX_FACTOR = 3.0
MIN_LIKENESS = 0.3  # The correlation of the two log depths.
MIN_ERROR = 0.015  # No sensor agrees with a model so well.
OWN_DEPTH = "it is md2e's own depth, which can teach it nothing"


def _compared(estimator: DepthEstimator, sample: Sample) -> tuple[float, float, float]:
    """The log of the recording's depth over the model's, their mean distance, their likeness."""
    rgb, truth, *_ = sample.load()
    if (frame := estimator(rgb)).problem:
        raise InputError(f"{sample.name}: {frame.problem}")
    known = np.isfinite(truth)
    given = np.log(truth[known])
    seen = np.log(resize_map(frame.depth, truth.shape, cv2.INTER_NEAREST)[known])
    likeness = np.corrcoef(given, seen)[0, 1] if np.ptp(given) and np.ptp(seen) else 0.0
    return float(np.median(given - seen)), float(abs(given - seen).mean()), float(likeness)


def depth_fault(estimator: DepthEstimator, samples: Sequence[Sample]) -> str | None:
    """Why training on this depth would spoil the model. Raises if most frames are unusable."""
    rows, faults = [], []
    for sample in samples[:: math.ceil(len(samples) / CHECKED)]:
        try:
            rows.append(_compared(estimator, sample))
        except InputError as error:
            faults.append(error)
    if len(faults) >= len(rows):
        raise InputError(f"half of its frames or more are unusable, such as {faults[0]}")
    offset, distance, likeness = np.median(rows, 0)
    if likeness < -MIN_LIKENESS:
        return "it falls where the scene recedes: is it disparity, or upside down?"
    if abs(offset) > math.log(MAX_FACTOR):
        return (
            f"it is {math.exp(abs(offset)):.1f} times {'larger' if offset > 0 else 'smaller'} "
            "than the scene looks: check its units, and give them with --units-per-metre"
        )
    if likeness < MIN_LIKENESS:
        return "its shape is not the picture's: is it registered to this camera, at the same time?"
    return OWN_DEPTH if distance < MIN_ERROR else None
