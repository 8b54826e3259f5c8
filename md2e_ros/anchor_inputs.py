"""The node's anchor topics, brought into a camera's frame through tf2."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import LaserScan, PointCloud2, Range

from md2e_core.errors import InputError
from md2e_core.messages.ranging import gather_anchors, nearest_in_time, transform_matrix
from md2e_core.scale.anchors import Anchor, AnchorStatus
from md2e_ros.settings import AnchorSettings
from md2e_ros.subscription import FollowingSubscription

TOPICS = {
    "scan": ("scan", LaserScan),
    "range": ("range", Range),
    "points": ("anchor_points", PointCloud2),
}


class AnchorInputs:
    def __init__(self, node: Node, settings: AnchorSettings) -> None:
        self._recent: dict[str, deque[Any]] = {}
        self.subscriptions = []
        for key, (name, kind) in TOPICS.items():
            if getattr(settings, key):
                self._recent[name] = deque(maxlen=10)
                self.subscriptions.append(
                    FollowingSubscription(
                        node, kind, node.resolve_topic_name(name), partial(self._keep, name)
                    )
                )
        self._tf: Any = None
        if self._recent:
            try:
                import tf2_ros
            except ImportError:
                return  # Anchors in the camera's own frame need none.
            self._tf, self._tf_error = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._tf, node)

    def _keep(self, name: str, message: Any) -> None:
        self._recent[name].append(message)

    def around(self, stamp: float, frame_id: str) -> tuple[list[Anchor], dict[str, AnchorStatus]]:
        return gather_anchors(self._recent, stamp, lambda header: self._transform(header, frame_id))

    def _transform(self, header: Any, target: str) -> np.ndarray:
        if header.frame_id == target:
            return np.eye(4)
        lacking = f"no transform from {header.frame_id!r} to {target!r}"
        if self._tf is None:
            raise InputError(f"{lacking}: tf2_ros is not installed")
        try:
            return transform_matrix(
                self._tf.lookup_transform(
                    target, header.frame_id, Time.from_msg(header.stamp)
                ).transform
            )
        except self._tf_error:
            pass
        try:  # A moving frame's transform often arrives just after its data.
            latest = self._tf.lookup_transform(target, header.frame_id, Time())
        except self._tf_error as error:
            raise InputError(f"{lacking}: {error}") from error
        return transform_matrix(
            nearest_in_time([latest], Time.from_msg(header.stamp).nanoseconds / 1e9).transform
        )

    def close(self) -> None:
        for subscription in self.subscriptions:
            subscription.close()
        if self._tf is not None:
            self._listener.unregister()
