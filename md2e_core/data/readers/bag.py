"""A ROS bag with a colour topic and a depth topic that is registered to it."""

import atexit
import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from md2e_core.bag.reading import (
    IMAGE_TYPES,
    Bag,
    choose_topic,
    first_message,
    image_topics,
    messages,
    open_bag,
)
from md2e_core.data.readers.source import Source
from md2e_core.data.readers.tum import associate
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError
from md2e_core.messages.camera_info import choose_camera, is_rectified, sibling_info_topic
from md2e_core.messages.images import decode_depth, decode_image, stamp_seconds
from md2e_core.picture.rectify import rectify

Place = tuple[str, int]  # A topic, and a time of recording.


@cache
def _opened(path: Path, process: int) -> Bag:
    """One reader a process: forked loaders must not share a file position."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(open_bag(path))


def _read(path: Path, colour: Place, depth: Place, info: Any, scale: float | None) -> Truth:
    reader = _opened(path, os.getpid())
    rgb = decode_image(first_message(reader, *colour))
    metres = decode_depth(first_message(reader, *depth), scale)
    camera, _, _ = choose_camera(info, rgb.shape[1], rgb.shape[0], is_rectified(colour[0]), 0)
    if camera is not None:
        metres, _, unseen = rectify(metres, camera.fitted(*metres.shape[::-1]), cv2.INTER_NEAREST)
        if unseen is not None:
            metres[unseen] = np.nan
        rgb, camera, _ = rectify(rgb, camera)
    return Truth(rgb, metres, camera)


def _depth_topic(reader: Bag, source: Source) -> str:
    return choose_topic(reader, source.depth_topic, IMAGE_TYPES, "depth_topic", depth=True)


def has_estimated_depth(source: Source) -> bool:
    """Whether its depth is what `md2e bag` added, or what the node published."""
    with open_bag(source.path.expanduser()) as reader:
        return reader.is_from_md2e(_depth_topic(reader, source))


def has_depth(path: Path) -> bool:
    with open_bag(path.expanduser()) as reader:
        return bool(image_topics(reader, depth=True))


def read_bag(path: Path, source: Source) -> Iterator[Sample]:
    with open_bag(path) as reader:
        colour = choose_topic(reader, source.image_topic, IMAGE_TYPES, "image_topic", depth=False)
        depth = _depth_topic(reader, source)
        first_colour, first_depth = first_message(reader, colour), first_message(reader, depth)
        if first_colour is None or first_depth is None:
            raise InputError(f"{path} has no whole message on {colour}, or none on {depth}")
        decode_depth(first_depth, source.depth_scale)  # Unknown units are refused here, once.
        frames = first_colour.header.frame_id, first_depth.header.frame_id
        if frames[0] != frames[1] and not source.depth_topic:
            raise InputError(
                f"{depth} is in the frame {frames[1]!r} and {colour} in {frames[0]!r}, so depth "
                "may not be registered to colour: record the aligned depth, or confirm this one "
                "with depth_topic"
            )
        info = first_message(reader, sibling_info_topic(colour))
        colours, depths = (
            [(stamp_seconds(m), time) for time, m in messages(reader, topic)]
            for topic in (colour, depth)
        )
    colours.sort()
    depths.sort()
    for i, j in associate(np.array([s for s, _ in colours]), np.array([s for s, _ in depths])):
        places = (colour, colours[i][1]), (depth, depths[j][1])
        read = partial(_read, path, *places, info, source.depth_scale)
        yield Sample(f"{colour}@{colours[i][0]:.3f}", "bag", path.name, read)
