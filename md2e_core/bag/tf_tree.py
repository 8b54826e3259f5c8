"""A recording's transforms, kept and looked up as tf2's buffer does."""

import bisect
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.messages.images import stamp_seconds
from md2e_core.messages.transforms import transform_matrix

KEPT_FOR = 10.0  # Seconds.
UNIT_WITHIN = 0.01  # Of a quaternion's squared length.


class _Link(NamedTuple):
    stamp: float  # +Inf if it is static.
    parent: str
    transform: Any


def _stamp_of(link: _Link) -> float:
    return link.stamp


def _between(a: np.ndarray, b: np.ndarray, share: float) -> np.ndarray:
    matrix, turn = a + share * (b - a), cv2.Rodrigues(a[:3, :3].T @ b[:3, :3])[0]
    matrix[:3, :3] = a[:3, :3] @ cv2.Rodrigues(share * turn)[0]
    return np.asarray(matrix)


class TfTree:
    def __init__(self) -> None:
        self._links: dict[str, list[_Link]] = {}  # By child frame, oldest first.

    def add(self, stamped: Any, static: bool) -> None:
        """A geometry_msgs/TransformStamped. What tf2 would ignore is ignored."""
        parent, child = (
            n.removeprefix("/") for n in (stamped.header.frame_id, stamped.child_frame_id)
        )
        q, t = stamped.transform.rotation, stamped.transform.translation
        unit = abs(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w - 1) < UNIT_WITHIN
        if not (parent and child and parent != child and unit and math.isfinite(t.x + t.y + t.z)):
            return
        link = _Link(math.inf if static else stamp_seconds(stamped), parent, stamped.transform)
        history = self._links.setdefault(child, [])
        # A node on simulated time also forgets all when time jumps back.
        if static or (history and link.stamp < history[-1].stamp - KEPT_FOR):
            history.clear()
        bisect.insort(history, link, key=_stamp_of)
        del history[: bisect.bisect_left(history, history[-1].stamp - KEPT_FOR, key=_stamp_of)]

    def _ancestors(self, frame: str, stamp: float) -> Iterator[str]:
        for _ in range(len(self._links) + 1):  # Bounded, in case the tree has a loop.
            yield frame
            if frame not in self._links:
                return
            frame = self._around(frame, stamp)[0].parent

    def _around(self, frame: str, stamp: float) -> tuple[_Link, _Link]:
        history = self._links[frame]
        after = bisect.bisect_right(history, stamp, key=_stamp_of)
        return history[max(after - 1, 0)], history[min(after, len(history) - 1)]

    def _to_parent(self, frame: str, stamp: float) -> np.ndarray:
        before, after = self._around(frame, stamp)
        matrix = transform_matrix(before.transform)
        if before.stamp in (stamp, math.inf):
            return matrix
        if before is after:
            raise InputError(f"{frame!r} is not known at that time")
        if before.parent != after.parent:
            return matrix
        share = (stamp - before.stamp) / (after.stamp - before.stamp)
        return _between(matrix, transform_matrix(after.transform), share)

    def __call__(self, target: str, source: str, stamp: float | None) -> tuple[np.ndarray, float]:
        when = math.inf if stamp is None else stamp
        up, down = (list(self._ancestors(frame, when)) for frame in (source, target))
        if (common := next((frame for frame in up if frame in down), None)) is None:
            raise InputError("TF does not link them")
        up, down = up[: up.index(common)], down[: down.index(common)]
        if stamp is None:
            when = min((self._links[frame][-1].stamp for frame in up + down), default=when)
        matrices = [np.eye(4), np.eye(4)]
        for side, frames in enumerate((up, down)):
            for frame in frames:
                matrices[side] = self._to_parent(frame, when) @ matrices[side]
        return np.linalg.solve(matrices[1], matrices[0]), 0.0 if math.isinf(when) else when
