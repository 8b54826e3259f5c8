"""Anchors from a recording's own topics and transforms."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from md2e_core.bag.reading import choose_topic, messages
from md2e_core.errors import InputError
from md2e_core.messages.ranging import gather_anchors, transform_matrix
from md2e_core.scale.anchors import Anchor, AnchorStatus

ANCHOR_TYPES = tuple(f"sensor_msgs/msg/{name}" for name in ("LaserScan", "Range", "PointCloud2"))


class BagAnchors:
    """Fed the recording's messages in order, it gives what a node would have had at that time."""

    def __init__(self, reader: AnyReader, topics: Sequence[str]) -> None:
        self._recent: dict[str, deque[Any]] = {
            choose_topic(reader, topic, ANCHOR_TYPES, "--anchor"): deque(maxlen=10)
            for topic in topics
        }
        self.topics = {*self._recent, "/tf"} if topics else set()
        self._links: dict[str, Any] = {}  # The latest transform of each child frame.
        for _, message in messages(reader, "/tf_static") if topics else ():
            self.note("/tf", message)

    def note(self, topic: str, message: Any) -> None:
        if topic == "/tf":
            self._links |= {link.child_frame_id: link for link in message.transforms}
        else:
            self._recent[topic].append(message)

    def around(self, stamp: float, frame_id: str) -> tuple[list[Anchor], dict[str, AnchorStatus]]:
        return gather_anchors(
            self._recent, stamp, lambda header: self._transform(header.frame_id, frame_id)
        )

    def _ancestors(self, frame: str) -> Iterator[tuple[str, np.ndarray]]:
        matrix = np.eye(4)
        for _ in range(len(self._links) + 1):  # Bounded, in case the tree has a loop.
            yield frame, matrix
            if (link := self._links.get(frame)) is None:
                return
            frame, matrix = link.header.frame_id, transform_matrix(link.transform) @ matrix

    def _transform(self, source: str, target: str) -> np.ndarray:
        from_target = dict(self._ancestors(target))
        for frame, from_source in self._ancestors(source):
            if frame in from_target:
                return np.asarray(np.linalg.inv(from_target[frame]) @ from_source)
        raise InputError(f"no transform from {source!r} to {target!r} on /tf or /tf_static")
