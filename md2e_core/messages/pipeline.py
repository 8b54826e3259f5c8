"""One camera's messages in, its outputs and notes out. The node and `md2e bag` both call this."""

from typing import Any, NamedTuple, cast

import numpy as np

from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.messages.camera_info import choose_camera, is_rectified
from md2e_core.messages.images import decode_image, stamp_seconds
from md2e_core.messages.outputs import Outputs
from md2e_core.messages.ranging import Ranges
from md2e_core.messages.settings import CameraSettings, LensSettings, Settings
from md2e_core.messages.transforms import Lookup, transform_if_any
from md2e_core.notes import Note
from md2e_core.outputs.masking import Masking
from md2e_core.outputs.scan import Scanner
from md2e_core.picture.bit_depth import BitDepth
from md2e_core.scale.evidence import AnchorStatus, StreamSettings
from md2e_core.stream import DepthStream, unused_note

FALLBACK_FRAME = "camera_optical_frame"
BODY_FRAME = "base_link"  # REP 105. It tells which way is up on a robot with no ground frame.
# Once the lens is undone, only this colour matches the depth.
COLOUR_TOPICS, GROUND_TOPICS = ("color/image", "color/camera_info"), ("scan", "obstacles")
ON_DEMAND = (*COLOUR_TOPICS, *GROUND_TOPICS)
BODY_LIKE = 0.5  # The upward part of z. A body frame has more, unless it is tilted by 60 degrees.


class Result(NamedTuple):
    outputs: Outputs  # Its frame holds the notes.
    figures: dict[str, object]  # For diagnostics.
    called_for: tuple[str, ...]  # Those of `ON_DEMAND` that this camera has a use for.


def refusal(topic: str, error: Exception) -> Note:
    return Note(f"refused {topic}", f"a message on {topic} was refused: {error}")


class CameraPipeline:
    def __init__(
        self, estimator: DepthEstimator, image_topic: str, ranges: Ranges, lookup: Lookup
    ) -> None:
        self.info: Any = None  # The latest CameraInfo.
        self.stream, self._topic = DepthStream(estimator), image_topic
        self._ranges, self._lookup = ranges, lookup
        self._bits, self._last_image = BitDepth(), cast(Any, None)
        self._scanner = Scanner()

    def __call__(self, image: Any, settings: Settings, hurried: bool = False) -> Result:
        """Raises an InputError if the image is refused. `hurried` is `DepthStream.step`'s."""
        stamp, own = stamp_seconds(image), settings[CameraSettings]
        if _repeats(image, self._last_image):
            raise InputError("it repeats the last one, stamp and pixels: the camera is frozen")
        rgb = decode_image(image, self._bits)
        rectified = {"needed": False, "done": True, "auto": is_rectified(self._topic)}
        camera, origin, notes = choose_camera(
            self.info if own.use_camera_info else None,
            rgb.shape[1],
            rgb.shape[0],
            rectified[own.rectification],
            settings[LensSettings].horizontal_fov,
        )
        if not (frame_id := own.frame_id or image.header.frame_id):
            frame_id = FALLBACK_FRAME
            text = f"the image's frame_id is empty, so {frame_id} is used: set frame_id"
            notes.append(Note("frame", text))
        anchors, missing = self._ranges.around(stamp, frame_id, self._lookup, own.odom_frame)

        mount, body, pose = (
            transform_if_any(self._lookup, level, frame_id, stamp)
            for level in (own.ground_frame, BODY_FRAME, own.odom_frame)
        )
        up = next((matrix[2, :3] for matrix in (mount, body, pose) if matrix is not None), None)
        if up is not None and up[2] > BODY_LIKE and "optical" not in frame_id.lower():
            text = (
                f"TF has the z of {frame_id} pointing up, so it is not an optical frame, unless "
                "the camera faces the ceiling: set frame_id to one with z forward and y down"
            )
            up = mount = pose = None
            notes.append(Note("frame", text))

        stream = self.stream
        stream.settings = settings[StreamSettings]
        frame = stream.step(
            rgb, stamp, camera, anchors=anchors, mount=mount, pose=pose, up=up, hurried=hurried
        )
        self._last_image = image
        frame = frame.noted(*notes, *(unused_note(*item) for item in missing.items()))
        frame = frame.with_doubt_noted(settings[Masking])

        figures = {
            "backend": stream.estimator.backend,
            "precision": stream.estimator.precision,
            "t": frame.score,
            "size": f"{frame.camera.width}x{frame.camera.height}",
            "intrinsics": origin,
            "horizontal_fov": frame.camera.horizontal_fov,
            "rotation": frame.rotation,
            "anchor_scale": stream.anchor_scale,
            "scale_error": frame.prediction.scale_error,
        }
        figures |= _anchor_figures(missing | stream.anchor_status)
        called_for = COLOUR_TOPICS * bool(camera and not camera.is_pinhole)
        called_for += GROUND_TOPICS * (frame.mount is not None)
        return Result(Outputs(frame, frame_id, settings, self._scanner), figures, called_for)


def _repeats(image: Any, last: Any) -> bool:
    """With no stamp, a frozen camera cannot be told from a simulator's that stands still."""
    same_time = last is not None and stamp_seconds(image) == stamp_seconds(last) != 0
    return bool(same_time and np.array_equal(image.data, last.data))


def _anchor_figures(statuses: dict[str, AnchorStatus]) -> dict[str, object]:
    figures: dict[str, object] = {}
    for name, (state, inliers, total, residual) in statuses.items():
        figures |= {
            f"anchor.{name}.state": state,
            f"anchor.{name}.inliers": f"{inliers}/{total}",
            f"anchor.{name}.residual": residual,
        }
    return figures
