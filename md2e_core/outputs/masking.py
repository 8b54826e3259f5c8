"""Which depth a robot should not act on. Decided at the network's resolution."""

import math

import numpy as np
from pydantic import Field, model_validator

from md2e_core.backends.protocol import UNKNOWN, Prediction
from md2e_core.picture.guided import ramps
from md2e_core.system.strict import Strict

SKY, MAYBE_SKY = 0.5, 0.2
EDGE = 0.5
NINE_IN_TEN = math.log(10)  # Times its mean size bounds nine Laplace errors in ten.
STEP_ON_EDGE, STEP_ANYWHERE = 0.025, 0.12  # In log depth from one cell to the next.


class Masking(Strict):
    min_range: float = Field(
        0.0, ge=0, le=1000, description="Nearer depth becomes -Inf, in metres."
    )
    max_range: float = Field(
        0.0, ge=0, le=1000, description="Farther depth becomes +Inf, in metres; 0 for no limit."
    )
    min_confidence: float = Field(
        0.5, ge=0, le=1, description="Depth with less confidence becomes NaN."
    )
    mask_flying_pixels: bool = Field(
        True, description="Depth that floats between two surfaces becomes NaN."
    )

    @model_validator(mode="after")
    def _ordered(self) -> "Masking":
        if 0 < self.max_range <= self.min_range:
            raise ValueError("max_range must be above min_range")
        return self


def expected_error(prediction: Prediction) -> np.ndarray:
    """Float32 (h, w): the mean |log(depth / truth)|, of shape and scale together."""
    return np.asarray(np.sqrt(np.square(prediction.error) + prediction.scale_error**2))


def confidence(prediction: Prediction) -> np.ndarray:
    """The chance of being within 25% of the truth, if the log error is Laplace's."""
    return np.asarray(1 - np.exp(-math.log(1.25) / expected_error(prediction)))


def doubted(prediction: Prediction, masking: Masking) -> np.ndarray:
    return confidence(prediction) < masking.min_confidence


def flying(depth: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Boolean (h, w): part way along a steep ramp. A thin obstacle is a ridge, and stays."""
    ramp = ramps(np.log(depth))
    return np.asarray(((ramp > STEP_ON_EDGE) & (edges > EDGE)) | (ramp > STEP_ANYWHERE))


def overlay(prediction: Prediction, masking: Masking) -> np.ndarray:
    """See `DepthFrame.marks`."""
    unknown = doubted(prediction, masking) | (prediction.sky > MAYBE_SKY)
    unknown |= prediction.error >= UNKNOWN
    if masking.mask_flying_pixels:
        unknown |= flying(prediction.depth, prediction.edges)
    marks = np.where(unknown, np.float32(np.nan), np.float32(0))
    marks[prediction.sky > SKY] = np.inf
    return marks
