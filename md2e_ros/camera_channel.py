"""One camera's way through the node: subscriptions, stream, publishers and health."""

import time
from typing import Any, NamedTuple

import numpy as np
import sensor_msgs.msg
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from md2e_core import DepthEstimator, InputError
from md2e_core.messages.camera_info import sibling_info_topic
from md2e_core.messages.images import stamp_seconds
from md2e_core.messages.outputs import TOPICS, Outputs
from md2e_core.messages.pipeline import CameraPipeline, refusal
from md2e_core.outputs.clouds import CloudSettings
from md2e_ros.conversion import to_message
from md2e_ros.health import ERROR, WARN, Health, status_name
from md2e_ros.loss import Loss
from md2e_ros.parameters import Parameters
from md2e_ros.settings import InputSettings
from md2e_ros.subscription import FollowingSubscription
from md2e_ros.surroundings import Surroundings
from md2e_ros.worker import NewestWorker

SILENT_AFTER = 3.0  # Seconds.
MAX_LOSS = 0.1
QUEUE = 5


class _Result(NamedTuple):
    outputs: Outputs
    header: Header  # The image's.
    started: float


class CameraChannel:
    """Inference and publishing have a thread each, so one frame goes out while the next is run."""

    def __init__(
        self,
        node: Node,
        name: str,
        parameters: Parameters,
        estimator: DepthEstimator,
        surroundings: Surroundings,
    ) -> None:
        self.active, self._dropped = False, 0
        self._node = node
        self._parameters = parameters.of_camera(name)
        self._health, self._loss = Health(status_name(node, name), node.get_logger()), Loss()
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
        self._pipeline = CameraPipeline(estimator, image, surroundings.ranges, surroundings.lookup)
        self._image = FollowingSubscription(
            node, CompressedImage if compressed else Image, image, self._on_image, QUEUE
        )
        self.subscriptions = [
            self._image,
            FollowingSubscription(node, CameraInfo, info, self._on_info, QUEUE, latched=True),
        ]
        self._topics: dict[str, object] = {"image_topic": image, "camera_info_topic": info}
        self._health.values = self._topics

    def _on_info(self, info: CameraInfo) -> None:
        self._pipeline.info = info
        self._loss.announced(stamp_seconds(info))

    def _on_image(self, image: Any) -> None:
        self._health.arrived()
        self._loss.arrived(stamp_seconds(image))
        if self._wanted():
            self._inference.offer(image)

    def _wanted(self, matched: bool = True) -> list[str]:
        """Topics with subscribers that are `matched`, or else that the graph knows of."""
        clearing = self._parameters[CloudSettings].clearing
        return [
            topic
            for topic, publisher in self._publishers.items()
            if self.active
            and (
                publisher.get_subscription_count()
                if matched
                else self._node.count_subscribers(publisher.topic_name)
            )
            and (clearing or topic != "clearing_points")
        ]

    def _infer(self, image: Any) -> None:
        started = time.monotonic()
        dropped, self._dropped = self._dropped, self._inference.dropped
        outputs, figures, _ = self._pipeline(image, self._parameters, self._dropped > dropped)
        self._publishing.offer(_Result(outputs, image.header, started))
        self._health.values = self._topics | figures
        for note in outputs.frame.notes:
            self._health.fault(note.kind, note)

    def _publish(self, result: _Result) -> None:
        if not (topics := self._wanted()):
            return
        for topic in topics:
            if note := result.outputs.withheld(topic):
                self._health.fault(note.kind, note)
                continue
            kind, frame_id, fields = result.outputs.message(topic)
            header = Header(stamp=result.header.stamp, frame_id=frame_id)
            self._publishers[topic].publish(to_message(kind, header, fields))
        delay = self._node.get_clock().now().nanoseconds / 1e9 - stamp_seconds(result)
        known = not np.isnan(result.outputs.masked[::8, ::8]).all()
        self._health.published(delay, time.monotonic() - result.started, known)

    def _failed(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self._health.counts["refused"] += 1
            self._health.fault("refused", refusal(self._image.topic, error))
        elif self.active:
            self._health.counts["failed"] += 1
            self._health.fault(
                "failed", f"a frame was lost to {type(error).__name__}: {error}", ERROR
            )

    def status(self) -> DiagnosticStatus:
        health, image, now = self._health, self._image, time.monotonic()
        present = []
        if not self.active:
            present = [(WARN, "inactive")]
        elif now - health.last_image > max(SILENT_AFTER, health.patience):
            present = [(ERROR, f"no image arrives on {image.topic}: {self._why_silent()}")]
        elif self._wanted(matched=False) and now - health.last_depth > health.patience:
            present = [(ERROR, f"no fresh depth leaves the node: {self._why_stalled(now)}")]
        loss = self._loss.share() if image.best_effort else 0.0
        if loss > MAX_LOSS:
            names = ", ".join(info.node_name for info in image.publishers)
            health.fault(
                "loss",
                f"{loss:.0%} of the best-effort images from {names} are lost: make that publisher "
                "reliable, raise net.core.rmem_max, or start both it and this node with the "
                "profile config/fastdds_large_images.xml",
            )
        values = {
            "dropped": self._inference.dropped + self._publishing.dropped,
            "lost_share": loss,
            "reliability": "best_effort" if image.best_effort else "reliable",
        }
        return health.status(
            present, "running" if self._wanted() else "idle: nothing listens", values
        )

    def _why_stalled(self, now: float) -> str:
        health = self._health
        if not self._wanted():
            return "its subscribers are not connected yet, or their QoS does not match"
        if now - self._inference.busy_since > health.patience:
            return "an engine is being built or loaded, or the network is too slow"
        if now - self._publishing.busy_since > health.patience:
            return "publishing is held up, as by a reliable subscriber that does not keep up"
        if now - health.last_image > health.patience:
            return f"the images on {self._image.topic} have stopped"
        if now - health.last_output < health.patience:
            return "all of it is unknown"
        return "images arrive, and none has come through"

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
