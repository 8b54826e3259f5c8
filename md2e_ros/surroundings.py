"""What the node hears beside its cameras: range sensors and TF."""

from functools import partial

import numpy as np
import sensor_msgs.msg
from rclpy.node import Node
from rclpy.time import Time

from md2e_core.errors import InputError
from md2e_core.messages.images import stamp_seconds
from md2e_core.messages.ranging import SENSORS, Ranges
from md2e_core.messages.transforms import Lookup, no_transforms, transform_matrix
from md2e_core.system.strict import Strict
from md2e_ros.subscription import FollowingSubscription


class Surroundings:
    def __init__(self, node: Node, anchors: Strict) -> None:
        sensors = {kind: s.topic for kind, s in SENSORS.items() if getattr(anchors, s.parameter)}
        self.ranges = Ranges(sensors.values())
        self.subscriptions = [
            FollowingSubscription(
                node,
                getattr(sensor_msgs.msg, kind),
                node.resolve_topic_name(topic),
                partial(self.ranges.add, topic),
            )
            for kind, topic in sensors.items()
        ]
        self.lookup: Lookup = no_transforms
        try:
            import tf2_ros
        except ImportError:  # The demo's rclpy wheels have none.
            return
        self._tf, self._tf_error = tf2_ros.Buffer(), tf2_ros.TransformException
        self._listener, self.lookup = tf2_ros.TransformListener(self._tf, node), self._look_up

    def _look_up(self, target: str, source: str, stamp: float | None) -> tuple[np.ndarray, float]:
        time = Time(nanoseconds=round(max(stamp or 0, 0) * 1e9))
        try:
            found = self._tf.lookup_transform_core(target, source, time)
        except self._tf_error as error:
            raise InputError(str(error)) from error
        return transform_matrix(found.transform), stamp_seconds(found)

    def close(self) -> None:
        for subscription in self.subscriptions:
            subscription.close()
        if self.lookup is not no_transforms:
            self._listener.unregister()
