"""One camera's way through the node: subscriptions, stream, publishers and health."""

import time
from typing import Any, NamedTuple

import sensor_msgs.msg
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from md2e_core import DepthEstimator, DepthFrame, DepthStream, InputError, Masking
from md2e_core.messages.camera_info import choose_camera, is_rectified, sibling_info_topic
from md2e_core.messages.images import decode_image, stamp_seconds
from md2e_core.messages.outputs import TOPICS, Outputs
from md2e_core.outputs.clouds import CloudSettings
from md2e_core.scale.anchors import AnchorStatus, unused_notes
from md2e_core.stream import StreamSettings
from md2e_ros.anchor_inputs import AnchorInputs
from md2e_ros.conversion import to_message
from md2e_ros.health import ERROR, Health
from md2e_ros.parameters import Parameters
from md2e_ros.settings import CameraSettings, InputSettings
from md2e_ros.subscription import FollowingSubscription
from md2e_ros.worker import NewestWorker

SILENT_AFTER = 3.0  # Seconds.
MAX_LOSS = 0.1
FALLBACK_FRAME = "camera_optical_frame"
QUEUE = 5


class _Result(NamedTuple):
    frame: DepthFrame
    header: Header
    started: float


class CameraChannel:
    """Inference and publishing have a thread each, so one frame goes out while the next is run."""

    def __init__(
        self,
        node: Node,
        name: str,
        parameters: Parameters,
        estimator: DepthEstimator,
        anchors: AnchorInputs,
    ) -> None:
        self.active = False
        self._node, self._anchors = node, anchors
        self._parameters = parameters.of_camera(name)
        self._stream = DepthStream(estimator)
        self._info: CameraInfo | None = None
        self._health = Health(
            f"{node.get_fully_qualified_name().lstrip('/')}: {name or 'camera'}", node.get_logger()
        )
        self._inference = NewestWorker(self._infer, self._failed)
        self._publishing = NewestWorker(self._publish, self._failed)

        prefix = f"{name}/" if name else ""
        options = QoSOverridingOptions.with_default_policies()
        self._publishers = {
            topic: node.create_publisher(
                getattr(sensor_msgs.msg, kind),
                f"~/{prefix}{topic}",
                QUEUE,
                qos_overriding_options=options,
            )
            for topic, (kind, _) in TOPICS.items()
        }
        image, info = (
            node.resolve_topic_name(prefix + topic) for topic in ("image", "camera_info")
        )
        if info == node.resolve_topic_name(prefix + "camera_info", only_expand=True):
            info = sibling_info_topic(image)
        compressed = parameters[InputSettings].image_transport == "compressed" or image.endswith(
            "/compressed"
        )
        if compressed:
            image = image.removesuffix("/compressed") + "/compressed"
        self._image = FollowingSubscription(
            node, CompressedImage if compressed else Image, image, self._on_image, QUEUE
        )
        self.subscriptions = [
            self._image,
            FollowingSubscription(node, CameraInfo, info, self._on_info),
        ]
        self._health.values |= {"image_topic": image, "camera_info_topic": info}

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_image(self, image: Any) -> None:
        self._health.arrived(stamp_seconds(image))
        if self._wanted():
            self._inference.offer(image)

    def _wanted(self) -> list[str]:
        clearing = self._parameters[CloudSettings].clearing
        return [
            topic
            for topic, publisher in self._publishers.items()
            if self.active
            and publisher.get_subscription_count()
            and (clearing or topic != "clearing_points")
        ]

    def _infer(self, image: Any) -> None:
        started, settings, health = time.monotonic(), self._parameters[CameraSettings], self._health
        rgb, stamp = decode_image(image), stamp_seconds(image)
        rectified = {"needed": False, "done": True, "auto": is_rectified(self._image.topic)}[
            settings.rectification
        ]
        info = self._info if settings.use_camera_info else None
        camera, origin, fault = choose_camera(
            info, rgb.shape[1], rgb.shape[0], rectified, settings.horizontal_fov
        )
        if fault:
            health.fault("camera_info", fault)
        header = Header(
            stamp=image.header.stamp,
            frame_id=settings.frame_id or image.header.frame_id or FALLBACK_FRAME,
        )
        if not settings.frame_id and not image.header.frame_id:
            health.fault(
                "frame", f"the image's frame_id is empty, so {FALLBACK_FRAME} is used: set frame_id"
            )
        anchors, missing = self._anchors.around(stamp, header.frame_id)
        self._stream.settings = self._parameters[StreamSettings]
        frame = self._stream.step(rgb, stamp, camera, anchors=anchors)
        self._publishing.offer(_Result(frame, header, started))
        self._describe(frame, origin)
        self._describe_anchors(missing)

    def _publish(self, result: _Result) -> None:
        error = self._stream.estimator.model.spec.relative_error
        outputs = Outputs(
            result.frame, self._parameters[Masking], self._parameters[CloudSettings], error
        )
        for topic in self._wanted():
            kind, fields = TOPICS[topic]
            self._publishers[topic].publish(to_message(kind, result.header, fields(outputs)))
        delay = self._node.get_clock().now().nanoseconds / 1e9 - stamp_seconds(result)
        self._health.published(delay, time.monotonic() - result.started)

    def _failed(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self._health.counts["refused"] += 1
            self._health.fault("refused", f"an image on {self._image.topic} was refused: {error}")
        elif self.active:
            self._health.counts["failed"] += 1
            self._health.fault(
                "failed", f"a frame was lost to {type(error).__name__}: {error}", ERROR
            )

    def _describe(self, frame: DepthFrame, origin: str) -> None:
        used, estimate, estimator = frame.camera, frame.estimated_camera, self._stream.estimator
        self._health.values |= {
            "backend": estimator.backend,
            "precision": estimator.precision,
            "t": frame.score,
            "size": f"{used.width}x{used.height}",
            "intrinsics": origin,
            "horizontal_fov": used.horizontal_fov,
        }
        if frame.problem:
            self._health.fault("picture", f"no depth is given, as {frame.problem}")
        elif frame.focal_conflict:
            self._health.fault(
                "conflict",
                f"{origin} gives a field of view of {used.horizontal_fov:.0f} degrees, but the "
                "picture looks "
                f"like {estimate.horizontal_fov:.0f}: if it is another camera's, set "
                "use_camera_info to false",
            )

    def _describe_anchors(self, missing: dict[str, AnchorStatus]) -> None:
        states = missing | self._stream.anchor_status
        values = {
            key: value for key, value in self._health.values.items() if not key.startswith("anchor")
        }
        for name, (state, inliers, total, residual) in states.items():
            values |= {
                f"anchor.{name}.state": state,
                f"anchor.{name}.inliers": f"{inliers}/{total}",
                f"anchor.{name}.residual": residual,
            }
        for name, note in unused_notes(states).items():
            self._health.fault(f"anchor {name}", note)
        self._health.values = values | {"anchor_scale": self._stream.anchor_scale}

    def status(self) -> DiagnosticStatus:
        health, image = self._health, self._image
        if self.active and time.monotonic() - health.last_image > SILENT_AFTER:
            health.fault(
                "silent", f"no image arrives on {image.topic}: {self._why_silent()}", ERROR
            )
        loss = health.lost_share() if image.best_effort else 0.0
        if loss > MAX_LOSS:
            names = ", ".join(info.node_name for info in image.publishers)
            health.fault(
                "loss",
                f"{loss:.0%} of the best-effort images from {names} are lost: make that publisher "
                "reliable, or start it with the profile config/fastdds_large_images.xml",
            )
        values = {
            "dropped": self._inference.dropped + self._publishing.dropped,
            "lost_share": loss,
            "reliability": "best_effort" if image.best_effort else "reliable",
        }
        return health.status(
            "running" if self._wanted() else "idle: nothing listens" if self.active else "inactive",
            values,
        )

    def _why_silent(self) -> str:
        if self._image.publishers:
            kinds = ", ".join(
                f"{info.node_name} ({info.topic_type})" for info in self._image.publishers
            )
            return f"its publishers send nothing, or another type: {kinds}"
        cameras = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"} & set(kinds)
            and self._node.count_publishers(topic)
            and not topic.startswith(self._node.get_fully_qualified_name() + "/")
        ]
        return "it has no publisher" + (
            f"; these have: {', '.join(cameras[:8])}" if cameras else ""
        )

    def close(self) -> None:
        self.active = False
        for subscription in self.subscriptions:
            subscription.close()
        self._inference.close()
        self._publishing.close()
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
