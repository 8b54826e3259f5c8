"""What a kind of evidence is given, and what it gives back.

All evidence is about one number: the log of the gain that this frame's network depth needs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np
from pydantic import Field, field_validator

from md2e_core.errors import InputError
from md2e_core.frame import DepthFrame
from md2e_core.motion.carrier import Track
from md2e_core.notes import Note
from md2e_core.scale.correction import Correction
from md2e_core.system.strict import Strict


class StreamSettings(Strict):
    rotation: Literal["auto", "0", "90", "180", "270"] = Field(
        "auto",
        description="Degrees clockwise that turn the picture upright; auto follows TF. Outputs "
        "keep the image's own orientation.",
    )
    steady: bool = Field(
        True, description="Remove the flicker of scale, and hold the estimated field of view."
    )
    network_rate: float = Field(
        10.0,
        ge=0,
        le=1000,
        description="A steady stream runs the network at least so many times a second, and "
        "carries depth to the pictures between; 0 runs it on every picture, and blends none.",
    )
    use_focal_length: bool = Field(
        True, description="Correct scale by a known focal length, where the estimate is off."
    )
    camera_height: float = Field(
        0.0,
        ge=0,
        le=100,
        description="The camera's height above the floor in metres, as an anchor; 0 for unknown.",
    )
    depth_scale: float = Field(
        1.0,
        ge=0.05,
        le=20,
        description="A measured factor on this camera's depth. It takes the place of the focal "
        "length's correction.",
    )

    @field_validator("rotation", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return f"{value % 360:g}" if isinstance(value, int | float) else value


@dataclass(frozen=True, eq=False)
class Anchor:
    """Measured points, (N, 3) metres in the optical frame. Those not finite are ignored.

    With `nearest`, they span the front of a range sensor's cone, and only one need be a surface.
    A reading that serves several pictures must have a `stamp`, so that it counts once. `age` is
    the seconds between it and the picture whose motion has not been compensated.
    """

    name: str
    points: np.ndarray
    nearest: bool = False
    stamp: float | None = None
    age: float = 0.0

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


@dataclass(frozen=True)
class Step:
    """One frame of a stream, as the network gave it, and all else that is known at that time."""

    frame: DepthFrame
    interval: float  # Seconds since the last frame.
    settings: StreamSettings
    anchors: Sequence[Anchor] = ()
    calibrated: bool = False  # Whether the frame's camera was given.
    own_camera: bool = False  # Whether the model was fitted to this very camera.
    statuses: dict[str, AnchorStatus] = field(default_factory=dict)  # Filled in by each anchor.
    notes: list[Note] = field(default_factory=list)
    last: DepthFrame | None = None  # What the stream gave for the picture before.
    log_gain: float = 0.0  # And the scale that it gave it.
    suggested: float = 0.0  # The scale that that picture alone suggested.
    track: Track | None = None


class Belief(NamedTuple):
    """From the picture itself, so the next frame repeats most of its error."""

    log_gain: float
    deviation: float


class Change(NamedTuple):
    """Of the log gain, since the last frame. An infinite deviation is a cut."""

    step: float
    deviation: float
    travel: float = 0.0  # How far the camera moved, as a share of the depth that it sees.


class Hold(NamedTuple):
    """The scale was measured close by, so time alone is no reason to let it go."""


class Reading(NamedTuple):
    """From outside the picture. Any one may be wrong, so it is gated against those before it."""

    name: str
    log_gain: float
    deviation: float
    stamp: float | None = None
    alone: bool = False  # Nothing within it vouches for it, as in a single echo.


class Shape(NamedTuple):
    """What an anchor says of the picture's shape, beside its `Reading`."""

    name: str
    places: np.ndarray
    offsets: np.ndarray  # Its log ratios, less its log gain.
    correction: Correction
    weight: float


class GainMap(NamedTuple):
    """The same for every cell at once. Maps are float32, of the prediction's size."""

    name: str
    local: np.ndarray  # On top of its own log gain.
    exact: np.ndarray  # In 0..1: how far a cell's depth is measured, whatever the scale.
    log_gain: float
    weight: float


Evidence = Belief | Change | Hold | Reading | Shape | GainMap


class Kind(Protocol):
    """One for each stream, so it may remember."""

    def __call__(self, step: Step) -> Iterable[Evidence]: ...
