"""Transforms at a picture's time, from whatever looks them up as tf2 does."""

from typing import Any, Protocol

import cv2
import numpy as np

from md2e_core.errors import InputError

PATIENCE = 0.2  # Seconds. A moving frame's transform often arrives just after its data.


class Lookup(Protocol):
    def __call__(self, target: str, source: str, stamp: float | None) -> tuple[np.ndarray, float]:
        """(4, 4) from `source` to `target`, and its time. None asks for the latest.

        Raises an InputError if there is none.
        """


def no_transforms(target: str, source: str, stamp: float | None) -> tuple[np.ndarray, float]:
    raise InputError("tf2_ros is not installed")


def transform_matrix(transform: Any) -> np.ndarray:
    """A geometry_msgs/Transform as (4, 4)."""
    q, t = transform.rotation, transform.translation
    axis = np.array([q.x, q.y, q.z], float)
    sine, matrix = np.linalg.norm(axis), np.eye(4)
    matrix[:3, :3] = cv2.Rodrigues(axis * 2 * np.arctan2(sine, q.w) / max(sine, 1e-12))[0]
    matrix[:3, 3] = t.x, t.y, t.z
    return matrix


def transform_at(lookup: Lookup, target: str, source: str, stamp: float) -> np.ndarray:
    target, source = target.removeprefix("/"), source.removeprefix("/")  # As tf2 stores them.
    if target == source:
        return np.eye(4)
    try:
        return lookup(target, source, stamp)[0]
    except InputError:
        lacking = f"no transform from {source!r} to {target!r}"
    try:
        matrix, latest = lookup(target, source, None)
    except InputError as error:
        raise InputError(f"{lacking}: {error}") from error
    if abs(latest - stamp) > PATIENCE:
        raise InputError(f"{lacking}: the latest is {abs(latest - stamp):.2f} s away")
    return matrix


def transform_if_any(lookup: Lookup, target: str, source: str, stamp: float) -> np.ndarray | None:
    """None also if `target` is empty, which switches a frame off."""
    try:
        return transform_at(lookup, target, source, stamp) if target else None
    except InputError:
        return None
