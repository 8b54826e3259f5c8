"""One camera of a recording, fed to its pipeline as the node's subscriptions would feed it."""

from collections.abc import Sequence
from typing import Any

from md2e_core.bag.reading import Bag, choose_topic, first_message, messages, tf_topics
from md2e_core.bag.tf_tree import TfTree
from md2e_core.estimator import DepthEstimator
from md2e_core.messages.camera_info import sibling_info_topic
from md2e_core.messages.pipeline import CameraPipeline
from md2e_core.messages.ranging import SENSORS, Ranges


class RecordedCamera:
    """Each message on one of `topics` goes to `hear`, and each image to `pipeline`."""

    def __init__(
        self,
        bag: Bag,
        estimator: DepthEstimator,
        image_topic: str,
        info_topic: str | None,
        anchors: Sequence[str],
    ) -> None:
        self._info_topic = info_topic or sibling_info_topic(image_topic)
        if info_topic not in (None, "none"):
            kinds = ["sensor_msgs/msg/CameraInfo"]
            self._info_topic = choose_topic(bag, info_topic, kinds, "--camera-info")
        kinds = [f"sensor_msgs/msg/{kind}" for kind in SENSORS]
        sensors = [choose_topic(bag, name, kinds, "--anchor") for name in anchors]
        self._ranges, self._tree = Ranges(sensors), TfTree()
        self._tf = tf_topics(bag, image_topic)
        self.topics = {self._info_topic, *self._tf, *sensors}
        self.pipeline = CameraPipeline(estimator, image_topic, self._ranges, self._tree)
        # These are latched, or may be recorded after the first image.
        self.pipeline.info = first_message(bag, self._info_topic)
        for topic in filter(self._tf.get, self._tf):
            for _, message in reversed(list(messages(bag, topic))):
                self.hear(topic, message)

    def hear(self, topic: str, message: Any) -> None:
        if topic == self._info_topic:
            self.pipeline.info = message
        elif topic in self._tf:
            for transform in message.transforms:
                self._tree.add(transform, static=self._tf[topic])
        else:
            self._ranges.add(topic, message)
