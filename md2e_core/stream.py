"""One camera over time: upright pictures, a settled field of view, and one scale."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from md2e_core.camera import Camera
from md2e_core.errors import InputError
from md2e_core.estimator import Claim, DepthEstimator
from md2e_core.frame import DepthFrame
from md2e_core.motion.carrier import Carrier
from md2e_core.notes import Note
from md2e_core.picture.mounted import checked_pose
from md2e_core.picture.upright import upright_turn
from md2e_core.scale.evidence import Anchor, AnchorStatus, Change, Evidence, Step, StreamSettings
from md2e_core.scale.filter import ScaleFilter
from md2e_core.scale.kinds import KINDS
from md2e_core.scale.shape import ShapeCorrector

MAX_INTERVAL = 2.0  # Seconds. A longer gap, or a step back, is a jump in time.
UNSTAMPED_INTERVAL = 1 / 15  # Assumed when a driver gives every frame the same stamp.
SETTLING_FRAMES = 30
MIN_HEIGHT = 0.02  # Metres.
DOUBTED = "doubted: it disagrees with the frames before it, until the next reading confirms it"


def unused_note(name: str, status: AnchorStatus) -> Note:
    return Note(f"anchor {name}", f"the anchor {name} is not used ({status.state})")


def _placed(frame: DepthFrame, mount: np.ndarray | None, pose: np.ndarray | None) -> DepthFrame:
    if mount is not None and mount[2, 3] < MIN_HEIGHT:
        text = f"the mount is not used, as it puts the camera {mount[2, 3]:.2f} m above the floor"
        frame, mount = frame.noted(Note("mount", text)), None
    return replace(frame, mount=mount, pose=pose)


class DepthStream:
    """Keywords are those of `StreamSettings`. `settings` may be replaced between steps."""

    def __init__(self, estimator: DepthEstimator, **settings: object) -> None:
        self.estimator = estimator
        self.settings = StreamSettings.checked(settings)
        self._rotation, self._claim = 0, Claim()
        self.reset()

    def reset(self) -> None:
        self._last: tuple[float, object] | None = None
        self._carrier, self._frame = Carrier(), cast(DepthFrame | None, None)
        self._kinds = [make() for make in KINDS.values()]
        self.anchor_status: dict[str, AnchorStatus] = {}  # What became of each in the last step.
        self.evidence: Sequence[Evidence] = ()  # What the last step believed.
        self._forget_scene()

    def _forget_scene(self) -> None:
        self._focals: list[float] = []
        self._filter, self._shape = ScaleFilter(), ShapeCorrector()

    @property
    def scale(self) -> float:
        """The last frame's scale, over the network's own."""
        return math.exp(self._filter.log_gain)

    @property
    def anchor_scale(self) -> float:
        """The last frame's scale, over what its picture alone suggested."""
        return math.exp(self._filter.log_gain - self._filter.belief.log_gain)

    def step(
        self,
        rgb: np.ndarray,
        stamp: float,
        camera: Camera | None = None,
        anchor_points: np.ndarray | None = None,
        anchors: Sequence[Anchor] = (),
        *,
        mount: np.ndarray | None = None,
        pose: np.ndarray | None = None,
        up: np.ndarray | None = None,
        hurried: bool = False,
    ) -> DepthFrame:
        """`stamp` is in seconds. `anchor_points` is (N, 3) metres in the optical frame.

        `mount` and `pose` are 4x4, from the optical frame to one on the floor with z up, and to a
        fixed one. `up` is a direction in the optical frame, for a camera with no `mount`.
        `hurried` says that pictures were dropped since the last step, as it took too long.
        """
        pose = None if pose is None else checked_pose(pose, "pose")
        if mount is not None:
            up = (mount := checked_pose(mount, "mount"))[2, :3]
        if anchor_points is not None:
            anchors = [*anchors, Anchor("anchor_points", anchor_points)]
        settings, rotation = self.settings, self._upright(up)
        form = np.shape(rgb), rotation, settings
        interval = self._interval(stamp, form)
        carrier = Carrier() if interval is None else self._carrier
        elapsed = interval or UNSTAMPED_INTERVAL
        carry = partial(carrier, interval=elapsed, rate=settings.network_rate, hurried=hurried)
        frame = self.estimator(
            rgb, camera, rotation, self._claim, carry if settings.steady else None
        )
        frame = _placed(frame, mount, pose)
        if frame.problem or interval is None:
            self.reset()
        if frame.problem:
            return frame
        self._last, self._carrier = (stamp, form), carrier
        step = Step(
            replace(frame, carried=carrier.carried),
            elapsed,
            settings,
            anchors,
            calibrated=camera is not None,
            own_camera=self.estimator.model.spec.own_camera,
            last=self._frame,
            log_gain=self._filter.log_gain,
            suggested=self._filter.belief.log_gain,
            track=carrier.track,
        )
        frame = self._scaled(step)
        self._frame = self._settled(frame, camera is None) if settings.steady else frame
        return self._frame

    def _scaled(self, step: Step) -> DepthFrame:
        interval = step.interval
        evidence = [each for kind in self._kinds for each in kind(step)]
        if any(isinstance(each, Change) and math.isinf(each.deviation) for each in evidence):
            self._forget_scene()
        self._filter.update(evidence, interval)
        doubted = self._filter.doubted & step.statuses.keys()
        believed = [each for each in evidence if getattr(each, "name", None) not in doubted]
        self.evidence = believed
        frame = self._shape.corrected(
            step.frame, believed, self._filter.log_gain, self._filter.deviation, interval
        )

        self.anchor_status = step.statuses
        for name in doubted:
            if step.statuses[name].state == "active":
                step.statuses[name] = step.statuses[name]._replace(state=DOUBTED)
        return frame.noted(
            *step.notes,
            *(unused_note(n, s) for n, s in step.statuses.items() if s.state != "active"),
        )

    def _upright(self, up: np.ndarray | None) -> int:
        if self.settings.rotation != "auto":
            return int(self.settings.rotation)
        if up is not None:
            if np.shape(up) != (3,) or not 0 < np.linalg.norm(up) < math.inf:
                raise InputError("up must be a direction: three finite numbers, not all zero")
            self._rotation = upright_turn(up / np.linalg.norm(up), self._rotation)
        return self._rotation

    def _interval(self, stamp: float, form: object) -> float | None:
        """Seconds since the last frame. None after a jump, or a change of `form`."""
        interval = stamp - self._last[0] if self._last and self._last[1] == form else -1.0
        return interval if 0 <= interval <= MAX_INTERVAL else None

    def _settled(self, frame: DepthFrame, estimated: bool) -> DepthFrame:
        if len(self._focals) < SETTLING_FRAMES:
            self._focals.append(frame.prediction.focal)
        frame = replace(
            frame, prediction=frame.prediction._replace(focal=statistics.median(self._focals))
        )
        return replace(frame, camera=frame.estimated_camera) if estimated else frame
