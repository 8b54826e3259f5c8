"""Writing a copy of a recording with topics added."""

import errno
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import Connection, ConnectionExtRosbag2
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, TypesysError, get_typestore

from md2e_core.bag.reading import Bag
from md2e_core.bag.uri_path import UriPath
from md2e_core.errors import InputError
from md2e_core.messages.outputs import Fields
from md2e_core.system.files import atomic

STORAGES = {"sqlite3": StoragePlugin.SQLITE3, "mcap": StoragePlugin.MCAP}
VERSION: Final = 8  # Version 9 writes QoS in a form that Humble cannot read.
UNKNOWN_HASH = "RIHS01_" + "0" * 64


class BagWriter(Writer):
    def __init__(self, path: Path, storage: str) -> None:
        super().__init__(path, version=VERSION, storage_plugin=STORAGES[storage])
        self.path = UriPath(path)
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        self._added: dict[str, Connection] = {}

    def copy_connections(self, reader: Bag) -> dict[int, Connection]:
        """The new connection for each of the reader's, by its `id()`."""
        made: dict[str, Connection] = {}
        copies = {}
        for old in reader.connections:
            if not isinstance(old.ext, ConnectionExtRosbag2):
                raise InputError("this is a ROS 1 bag: convert it with `rosbags-convert` first")
            key = repr((old.topic, old.msgtype, old.ext))
            if key not in made:
                definition = self._definition(reader, old)
                made[key] = self.add_connection(
                    old.topic,
                    old.msgtype,
                    serialization_format=old.ext.serialization_format,
                    offered_qos_profiles=old.ext.offered_qos_profiles,
                    **definition,
                )
            copies[id(old)] = made[key]
        return copies

    def _definition(self, reader: Bag, old: Connection) -> dict[str, Any]:
        if old.msgdef.data:
            try:
                digest = old.digest or reader.types(old.msgtype).hash_rihs01(old.msgtype)
            except (TypesysError, KeyError):  # Such as a service's events, which need no parsing.
                digest = UNKNOWN_HASH
            return {"msgdef": old.msgdef.data, "rihs01": digest}
        if old.msgtype in self._store.types:
            return {"typestore": self._store}
        # Humble's sqlite3 bags hold no definitions, so the robot's own types get none here either.
        if self.storage_plugin == StoragePlugin.SQLITE3:
            self.added_types.add(old.msgtype)
        return {"msgdef": "", "rihs01": old.digest or UNKNOWN_HASH}

    def add(self, topic: str, kind: str, time: int, header: Any, fields: Fields) -> None:
        """Write one sensor_msgs message, recorded at `time` in nanoseconds."""
        types: dict[str, Any] = dict(self._store.types)
        name = f"sensor_msgs/msg/{kind}"
        if topic not in self._added:
            self._added[topic] = self.add_connection(topic, name, typestore=self._store)
        if kind == "PointCloud2":
            fields = fields | {
                "fields": [types["sensor_msgs/msg/PointField"](**f) for f in fields["fields"]]
            }
        elif kind == "CameraInfo":
            fields = fields | {"roi": types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)}
        self.write(
            self._added[topic],
            time,
            self._store.serialize_cdr(types[name](header=header, **fields), name),
        )


@contextmanager
def new_bag(path: Path, storage: str) -> Iterator[BagWriter]:
    """A bag that appears only once it is whole. Its file gets a name that any player can open."""
    with atomic(path) as staged:
        plain = staged.with_name(re.sub(r"[^\w.-]", "_", staged.name, flags=re.ASCII)[:100])
        try:
            with BagWriter(plain, storage) as writer:
                yield writer
        except sqlite3.OperationalError as error:
            raise OSError(errno.EIO, str(error), str(path)) from error
        plain.rename(staged)
