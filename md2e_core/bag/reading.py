"""Reading ROS recordings, with no ROS install. Only the types that are asked for are parsed."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from md2e_core.bag.uri_path import UriPath
from md2e_core.errors import InputError
from md2e_core.messages.images import is_depth
from md2e_core.system.natural_order import natural_order

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
STORAGE_SUFFIXES = (".db3", ".mcap")
ADDED_TOPICS = "md2e_topics"  # The key in a bag's custom data for those that `md2e bag` made.
Recorded = tuple[Connection, int, bytes]  # With the time of recording, in nanoseconds.


@contextmanager
def _faults(what: str) -> Iterator[None]:
    """Damage shows as any error of rosbags, SQLite, a decompressor or `struct`."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        if "end magic" in cause:
            cause = "its recording was cut off, and `mcap recover` saves what is there"
        raise InputError(f"{what}: {cause}") from error


def storage_files(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix in STORAGE_SUFFIXES)
    return sorted(files, key=lambda file: natural_order(file.name))


class Bag:
    def __init__(self, path: Path, readers: list[Any]) -> None:
        self.path, self._readers = path, readers
        self.connections: list[Connection] = [c for each in readers for c in each.connections]
        self.topics = {connection.topic for connection in self.connections}
        self.message_count: int = sum(each.message_count for each in readers)
        self._ros1 = isinstance(readers[0], rosbag1.Reader)
        self.custom: dict[str, str] = {} if self._ros1 else readers[0].storage.metadata.custom or {}
        self._stores: dict[str, Typestore] = {}

    def messages(self, topic: str | None = None, start: int | None = None) -> Iterator[Recorded]:
        """One topic's, or else all of them."""
        count = 0
        with _faults(f"{self.path} is damaged"):
            for reader in self._readers:
                if connections := [c for c in reader.connections if topic in (None, c.topic)]:
                    for recorded in reader.messages(connections, start):
                        count += 1
                        yield recorded
            if topic is start is None and count < self.message_count:
                raise InputError(f"only {count} of its {self.message_count} messages can be read")

    def is_from_md2e(self, topic: str) -> bool:
        """Whether `md2e bag` added it, or the node published it."""
        return "/md2e/" in topic or topic in self.custom.get(ADDED_TOPICS, "").split()

    def types(self, name: str) -> Typestore:
        """A store with this type as the bag defines it, or else as its distribution does."""
        if name not in self._stores:
            definition = next(c.msgdef for c in self.connections if c.msgtype == name)
            if definition.format == MessageDefinitionFormat.MSG and definition.data:
                store = get_typestore(Stores.EMPTY)
                store.register(get_types_from_msg(definition.data, name))
            else:  # Humble records no definitions, and only later releases record IDL.
                store = get_typestore(Stores.ROS2_JAZZY if definition.data else Stores.ROS2_HUMBLE)
            self._stores[name] = store
        return self._stores[name]

    def deserialize(self, data: bytes, name: str) -> Any:
        with _faults(f"it is not a whole {name}"):
            store = self.types(name)
            return (store.deserialize_ros1 if self._ros1 else store.deserialize_cdr)(data, name)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """A bag's folder, even one that its recorder left without metadata, or one file of it."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    with ExitStack() as stack:
        with _faults(f"{path} cannot be read as a bag"):
            files = storage_files(path) if path.is_dir() else [path]
            for log in (file.with_name(f"{file.name}-wal") for file in files):
                if log.suffix == ".db3-wal" and log.exists() and log.stat().st_size:
                    raise InputError(
                        f"some of it is still in {log.name}: stop the recorder or, if it has "
                        "died, run `sqlite3 FILE.db3 'PRAGMA wal_checkpoint(TRUNCATE)'`"
                    )
            if (path / "metadata.yaml").exists():
                files = [path]
            if not files:
                raise InputError("it holds no metadata.yaml, .db3 or .mcap")
            kind: Any = (
                rosbag1.Reader if path.is_file() and path.suffix == ".bag" else rosbag2.Reader
            )
            bag = Bag(path, [stack.enter_context(kind(UriPath(file))) for file in files])
        yield bag


def messages(bag: Bag, topic: str, start: int | None = None) -> Iterator[tuple[int, Any]]:
    """The topic's whole messages with their times of recording, in nanoseconds."""
    for connection, time, data in bag.messages(topic, start):
        try:
            yield time, bag.deserialize(data, connection.msgtype)
        except InputError as error:
            logging.getLogger("md2e").warning("skipped a message on %s: %s", topic, error)


def first_message(bag: Bag, topic: str, start: int | None = None) -> Any:
    return next(messages(bag, topic, start), (0, None))[1]


def topics_of(bag: Bag, types: Collection[str]) -> list[str]:
    return sorted({c.topic for c in bag.connections if c.msgtype in types and c.msgcount})


def image_topics(bag: Bag, depth: bool) -> list[str]:
    firsts = {topic: first_message(bag, topic) for topic in topics_of(bag, IMAGE_TYPES)}
    return [topic for topic, first in firsts.items() if first and is_depth(first) == depth]


def choose_topic(
    bag: Bag, given: str | None, types: Collection[str], option: str, depth: bool | None = None
) -> str:
    """`given` if the bag has it, else the only topic of these types, of `depth` images or not."""
    topics = topics_of(bag, types)
    if given:
        if named := [topic for topic in topics if topic.lstrip("/") == given.lstrip("/")]:
            return named[0]
        raise InputError(
            f"the bag has no {given} for {option}; it has: {', '.join(topics) or 'none'}"
        )
    topics = image_topics(bag, bool(depth))
    # What md2e made of a camera is second to the camera itself.
    topics = [topic for topic in topics if not bag.is_from_md2e(topic)] or topics
    if len(topics) != 1:
        raise InputError(
            f"name one topic with {option}; the bag has: {', '.join(topics) or 'none'}"
        )
    return topics[0]


def tf_topics(bag: Bag, image_topic: str) -> dict[str, bool]:
    """Each topic of transforms, and whether they are static.

    Robots in one bag share frame names, so one with TF in its own namespace gets no other's.
    """
    topics = {c.topic for c in bag.connections if c.msgtype.endswith(TF_TYPES)}
    above = {topic for topic in topics if image_topic.startswith(topic.rpartition("/")[0] + "/")}
    own = any(topic.count("/") > 1 for topic in above)
    return {
        topic: "static" in topic.rpartition("/")[2] for topic in sorted(above if own else topics)
    }
