"""The result for one picture."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.notes import Note
from md2e_core.outputs.masking import (
    NINE_IN_TEN,
    Masking,
    confidence,
    doubted,
    expected_error,
    overlay,
)
from md2e_core.picture.guided import Guide, enlarge_depth
from md2e_core.picture.mounted import Mounted, mounted
from md2e_core.picture.resize import resize_map

DEFAULT_MASKING = Masking()
FOCAL_CONFLICT = 2.0
MOSTLY = 0.9
UNKNOWN_FROM = 0.45  # Under a half, so that a lone unknown cell keeps its size.
RADIANS_BELOW = math.pi  # A field of view of so few degrees was probably meant in radians.


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """Maps have the picture's size, and each is enlarged when first used."""

    rgb: np.ndarray  # uint8 (H, W, 3), rectified.
    camera: Camera  # Given, else estimated; never distorted.
    prediction: Prediction
    problem: str | None = None  # Why nothing in this frame can be trusted.
    unseen: np.ndarray | None = None  # Boolean (H, W): filled in, or showing no scene.
    rotation: int = 0  # Degrees clockwise by which the network saw the picture turned.
    remarks: tuple[Note, ...] = ()  # Notes from outside the picture.
    mount: np.ndarray | None = None  # (4, 4), from the optical frame to one on the floor.
    pose: np.ndarray | None = None  # (4, 4), from the optical frame to a fixed one.
    carried: bool = False  # Whether its depth was moved here from an earlier picture.

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was ignored, doubted or refused, and why."""
        if self.problem:
            return Note("picture", f"no depth is given, as {self.problem}"), *self.remarks
        if not self.focal_conflict:
            return self.remarks
        given, estimate = self.camera.horizontal_fov, self.estimated_camera.horizontal_fov
        advice = "if the calibration is another camera's, set use_camera_info to false"
        text = (
            f"the field of view is given as {given:.3g} degrees, but the picture looks like "
            f"{estimate:.0f}: {'is it in radians?' if given <= RADIANS_BELOW else advice}"
        )
        return Note("conflict", text), *self.remarks

    def with_doubt_noted(self, masking: Masking) -> DepthFrame:
        """With a note if nearly all depth will be NaN for want of confidence."""
        if self.problem or doubted(self.prediction, masking).mean() <= MOSTLY:
            return self
        text = (
            "the model doubts nearly all of this picture, so that its depth is masked: "
            "give the camera's height or another anchor, or lower min_confidence"
        )
        return self.noted(Note("doubt", text))

    def noted(self, *notes: Note) -> DepthFrame:
        return replace(self, remarks=(*self.remarks, *notes)) if notes else self

    @cached_property
    def depth(self) -> np.ndarray:
        """Float32 (H, W), metres along z, finite and positive everywhere, the sky included."""
        return enlarge_depth(self.prediction.depth, self._guide)

    @cached_property
    def _guide(self) -> Guide:
        return Guide(self.rgb, self.prediction.depth.shape)

    @cached_property
    def edges(self) -> np.ndarray:
        """Float32 (H, W) in 0..1: the chance of a depth edge."""
        return self._probability(self.prediction.edges)

    @cached_property
    def sky(self) -> np.ndarray:
        """Float32 (H, W) in 0..1."""
        return self._probability(self.prediction.sky)

    @cached_property
    def ground(self) -> np.ndarray:
        """Float32 (H, W) in 0..1: floor, road or other ground. NaN if the model cannot tell."""
        return self._probability(self.prediction.ground)

    @cached_property
    def error(self) -> np.ndarray:
        """Float32 (H, W): nine pixels in ten are within this share of the truth."""
        if self.problem:
            return np.full(self.camera.shape, np.inf, np.float32)
        bound = np.expm1(np.minimum(NINE_IN_TEN * expected_error(self.prediction), 20))
        return resize_map(bound, self.camera.shape)

    @cached_property
    def confidence(self) -> np.ndarray:
        """Float32 (H, W) in 0..1; zero throughout a frame that has a `problem`."""
        return self._probability(confidence(self.prediction) * (self.problem is None))

    def _probability(self, values: np.ndarray) -> np.ndarray:
        enlarged = resize_map(values, self.camera.shape)
        return np.clip(enlarged, 0, 1, out=enlarged)

    @property
    def score(self) -> float:
        """The SQE's t."""
        return self.prediction.score

    @property
    def estimated_camera(self) -> Camera:
        """The network's own estimate, whether or not a camera was given."""
        return Camera.from_relative_focal(
            self.camera.width, self.camera.height, self.prediction.focal
        )

    @property
    def focal_ratio(self) -> float:
        """`camera`'s focal length over the estimate."""
        return math.sqrt(self.camera.fx * self.camera.fy) / self.estimated_camera.fx

    @property
    def focal_conflict(self) -> bool:
        """Whether `camera` looks like another camera's."""
        return not 1 / FOCAL_CONFLICT < self.focal_ratio < FOCAL_CONFLICT

    def seen_cells(self) -> np.ndarray:
        """Boolean, of the prediction's size: where the picture shows a scene."""
        if self.unseen is None:
            return np.ones(self.prediction.depth.shape, bool)
        return (
            resize_map(self.unseen.view(np.uint8), self.prediction.depth.shape, cv2.INTER_NEAREST)
            == 0
        )

    def mounted(self) -> Mounted:
        """The prediction's cells as directions above the floor. It needs a `mount`."""
        assert self.mount is not None
        return mounted(self.camera.resized(*self.prediction.depth.shape[::-1]), self.mount)

    def marks(self, masking: Masking) -> np.ndarray:
        """Float32, of the prediction's size: 0 where depth stands, NaN unknown, +Inf sky."""
        if masking not in self._marks:
            self._marks[masking] = overlay(self.prediction, masking)
        return self._marks[masking]

    @cached_property
    def _marks(self) -> dict[Masking, np.ndarray]:
        return {}

    def masked_depth(self, masking: Masking = DEFAULT_MASKING) -> np.ndarray:
        """Float32 (H, W) as in REP 117: NaN unknown, +Inf sky or too far, -Inf too near."""
        if self.problem:
            return np.full(self.camera.shape, np.nan, np.float32)
        marks, depth = self.marks(masking), self.depth.copy()
        if (sky := np.isinf(marks)).any():
            inside = resize_map(sky.view(np.uint8), self.camera.shape, cv2.INTER_NEAREST_EXACT)
            np.copyto(depth, np.float32(np.inf), where=inside.view(bool))
        unknown = self._guide.positive(np.isnan(marks) - np.float32(UNKNOWN_FROM))
        cv2.add(depth, math.nan, depth, unknown)
        if masking.max_range:
            depth[depth > masking.max_range] = np.inf
        if masking.min_range:
            depth[depth < masking.min_range] = -np.inf
        if self.unseen is not None:
            depth[self.unseen] = np.nan
        return depth

    def points(self, masking: Masking = DEFAULT_MASKING) -> np.ndarray:
        """Float32 (H, W, 3) in the optical frame; NaN wherever `masked_depth` is not finite."""
        return self.camera.unproject(self.masked_depth(masking))

    def corrected(
        self, gain: float | np.ndarray, scale_error: float, error: np.ndarray | None = None
    ) -> DepthFrame:
        """With depth multiplied by a number, or by a map of the prediction's size."""
        old = self.prediction
        new = old._replace(
            depth=np.multiply(old.depth, gain, dtype=np.float32),
            error=old.error if error is None else error.astype(np.float32, copy=False),
            scale_error=scale_error,
        )
        return replace(self, prediction=new)
