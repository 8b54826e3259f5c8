"""The state of one camera over time: steady scale, a settled field of view, and anchors."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from md2e_core.camera import Camera
from md2e_core.estimator import DepthEstimator
from md2e_core.frame import FOCAL_CONFLICT, DepthFrame
from md2e_core.scale.anchors import Anchor, Anchoring, AnchorStatus
from md2e_core.scale.steady import ScaleSteadier
from md2e_core.system.strict import Strict

MAX_INTERVAL = 2.0  # Seconds. A longer gap, or a step back, is a jump in time.
UNSTAMPED_INTERVAL = 1 / 15  # Assumed when a driver gives every frame the same stamp.
SETTLING_FRAMES = 30
# Depth grows with the focal length assumed, but the network leans on its estimate only in part.
FOCAL_TRUST = 0.5


class StreamSettings(Strict):
    steady: bool = Field(
        True, description="Remove the flicker of scale, and hold the estimated field of view."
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
        1.0, ge=0.05, le=20, description="A fixed factor on depth, applied before other anchors."
    )


class DepthStream:
    """Keywords are those of `StreamSettings`. `settings` may be replaced between steps."""

    def __init__(self, estimator: DepthEstimator, **settings: object) -> None:
        self.estimator = estimator
        self.settings = StreamSettings.checked(settings)
        self.reset()

    def reset(self) -> None:
        self._last: tuple[float, tuple[int, int]] | None = None
        self._steadier = ScaleSteadier()
        self._forget_scene()

    def _forget_scene(self) -> None:
        self._focals: list[float] = []
        self._anchoring = Anchoring()

    @property
    def anchor_status(self) -> dict[str, AnchorStatus]:
        """What became of each anchor in the last step."""
        return self._anchoring.status

    @property
    def anchor_scale(self) -> float:
        """The global factor that anchors put on the last frame."""
        return self._anchoring.scale

    def step(
        self,
        rgb: np.ndarray,
        stamp: float,
        camera: Camera | None = None,
        anchor_points: np.ndarray | None = None,
        anchors: Sequence[Anchor] = (),
    ) -> DepthFrame:
        """`stamp` is in seconds. `anchor_points` is (N, 3) metres in the optical frame."""
        settings = self.settings
        if anchor_points is not None:
            anchors = [*anchors, Anchor("anchor_points", anchor_points)]
        frame = self.estimator(rgb, camera)
        if frame.problem:
            self.reset()
            return frame
        interval = self._advance(stamp, frame.camera.shape)
        gain = settings.depth_scale
        if settings.steady:
            gain *= self._steadier.gain(frame, interval)
            if self._steadier.cut:
                self._forget_scene()
            frame = self._settled(frame, estimated=camera is None)
        # A very wide lens conflicts with the estimate too, so doubt stops only a move further away.
        if settings.use_focal_length and frame.focal_ratio < FOCAL_CONFLICT:
            gain *= max(frame.focal_ratio, 1 / FOCAL_CONFLICT) ** FOCAL_TRUST
        frame = frame.corrected(gain)
        return frame.corrected(
            self._anchoring.gain(frame, anchors, settings.camera_height, interval)
        )

    def _advance(self, stamp: float, shape: tuple[int, int]) -> float:
        """Seconds since the last frame. Starts afresh after a jump or a change of size."""
        interval = stamp - self._last[0] if self._last and self._last[1] == shape else -1.0
        if not 0 <= interval <= MAX_INTERVAL:
            self.reset()
            interval = 0.0
        self._last = (stamp, shape)
        return interval or UNSTAMPED_INTERVAL

    def _settled(self, frame: DepthFrame, estimated: bool) -> DepthFrame:
        if len(self._focals) < SETTLING_FRAMES:
            self._focals.append(frame.prediction.focal)
        frame = replace(
            frame, prediction=frame.prediction._replace(focal=statistics.median(self._focals))
        )
        return replace(frame, camera=frame.estimated_camera) if estimated else frame
