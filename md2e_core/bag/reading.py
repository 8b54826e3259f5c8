"""Reading ROS recordings, with no ROS install."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Reader1Error
from rosbags.rosbag2 import ReaderError as Reader2Error
from rosbags.typesys import Stores, get_typestore

from md2e_core.errors import InputError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
DEPTH_ENCODINGS = ("16UC1", "32FC1")


@contextmanager
def open_bag(path: Path) -> Iterator[AnyReader]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield reader
    except (AnyReaderError, Reader1Error, Reader2Error, FileNotFoundError) as error:
        raise InputError(f"{path} cannot be read as a bag: {error}") from error


def messages(reader: AnyReader, topic: str, start: int | None = None) -> Iterator[tuple[int, Any]]:
    """The topic's messages with their times of recording, in nanoseconds."""
    if connections := [
        connection for connection in reader.connections if connection.topic == topic
    ]:
        for connection, time, data in reader.messages(connections, start):
            yield time, reader.deserialize(data, connection.msgtype)


def first_message(reader: AnyReader, topic: str, start: int | None = None) -> Any:
    return next(messages(reader, topic, start), (0, None))[1]


def choose_topic(
    reader: AnyReader,
    given: str | None,
    types: Collection[str],
    option: str,
    depth: bool | None = None,
) -> str:
    """`given` if the bag has it, else the only topic of these types, of `depth` images or not."""
    topics = sorted({c.topic for c in reader.connections if c.msgtype in types and c.msgcount})
    if given:
        if named := [topic for topic in topics if topic.lstrip("/") == given.lstrip("/")]:
            return named[0]
        raise InputError(
            f"the bag has no {given} for {option}; it has: {', '.join(topics) or 'none'}"
        )
    topics = [topic for topic in topics if _is_depth(first_message(reader, topic)) == depth]
    if len(topics) != 1:
        raise InputError(
            f"name one topic with {option}; the bag has: {', '.join(topics) or 'none'}"
        )
    return topics[0]


def tf_topics(reader: AnyReader, image_topic: str) -> dict[str, bool]:
    """Each topic of transforms, and whether they are static.

    Robots in one bag share frame names, so one with TF in its own namespace gets no other's.
    """
    topics = {c.topic for c in reader.connections if c.msgtype.endswith(TF_TYPES)}
    above = {topic for topic in topics if image_topic.startswith(topic.rpartition("/")[0] + "/")}
    own = any(topic.count("/") > 1 for topic in above)
    return {
        topic: "static" in topic.rpartition("/")[2] for topic in sorted(above if own else topics)
    }


def _is_depth(image: Any) -> bool:
    return getattr(image, "encoding", "") in DEPTH_ENCODINGS or "compressedDepth" in getattr(
        image, "format", ""
    )
