"""Copy a ROS 2 recording, with depth, CameraInfo and cloud topics added."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from md2e_core import InputError
from md2e_core.cli import options
from md2e_core.messages.outputs import TOPICS, Fields
from md2e_core.messages.pipeline import ON_DEMAND, refusal
from md2e_core.messages.settings import PIPELINE_GROUPS, Settings
from md2e_core.outputs.clouds import CloudSettings
from md2e_core.system.files import require_new
from md2e_core.system.note_tally import NoteTally
from md2e_core.system.prefetch import prefetched

DEFAULT_TOPICS = ("depth/image", "depth/camera_info", "points")
STRETCH_BYTES = 8_000_000
Recorded = tuple[Any, int, bytes]  # Connection, time and data.
Addition = tuple[str, str, int, Any, Fields]  # As `BagWriter.add` takes them.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, help="a bag's folder, or its .mcap or .db3 file; only read"
    )
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new bag's folder")
    parser.add_argument("--image", metavar="TOPIC", help="needed only if there are several")
    options.add_recorded_camera(parser)
    parser.add_argument(
        "--topics",
        nargs="+",
        choices=TOPICS,
        metavar="NAME",
        help=f"what to add, of: {', '.join(TOPICS)}",
    )
    parser.add_argument("--prefix", default="/md2e", help="of the new topics (default: /md2e)")
    parser.add_argument("--storage", choices=["sqlite3", "mcap"], help="default: the input's")
    options.add_estimator(parser)
    for group in PIPELINE_GROUPS:
        options.add_settings(parser, group)


class _Converter:
    def __init__(self, arguments: Namespace, reader: Any) -> None:
        from md2e_core.bag.camera import RecordedCamera
        from md2e_core.bag.reading import IMAGE_TYPES, choose_topic

        self.reader, self.notes, self.done = reader, NoteTally(), 0
        self.settings = Settings(*(options.settings(arguments, group) for group in PIPELINE_GROUPS))
        self.image_topic = choose_topic(
            reader, arguments.image, IMAGE_TYPES, "--image", depth=False
        )
        estimator = options.estimator(arguments)
        self.camera = RecordedCamera(
            reader, estimator, self.image_topic, arguments.camera_info, arguments.anchor
        )

        self.names = [*(arguments.topics or DEFAULT_TOPICS)]
        self.names += ["clearing_points"] * self.settings[CloudSettings].clearing
        self.on_demand = () if arguments.topics else ON_DEMAND
        self.added = {
            name: "/" + f"{arguments.prefix}/{name}".strip("/")
            for name in (*self.names, *self.on_demand)
        }
        if clash := set(self.added.values()) & reader.topics:
            raise InputError(f"the bag already has {min(clash)}: choose another --prefix")

    def _converted(self, image: Any, time: int) -> Iterator[Addition]:
        outputs, _, called_for = self.camera.pipeline(image, self.settings)
        self.notes.add(outputs.frame.notes)
        self.done += 1
        extras = (name for name in called_for if name in self.on_demand)
        for name in dict.fromkeys([*self.names, *extras]):
            if note := outputs.withheld(name):
                self.notes.add([note])
                continue
            kind, frame_id, fields = outputs.message(name)
            yield self.added[name], kind, time, replace(image.header, frame_id=frame_id), fields

    def additions(self, messages: list[Recorded]) -> list[Addition]:
        """The new messages for a stretch of the bag, which all follow its last one."""
        read, added = self.reader.deserialize, list[Addition]()
        for connection, time, data in messages:
            topic = connection.topic
            try:
                if topic == self.image_topic:
                    added += self._converted(read(data, connection.msgtype), time)
                elif topic in self.camera.topics:
                    self.camera.hear(topic, read(data, connection.msgtype))
            except InputError as error:
                self.notes.add([refusal(topic, error)])
        return added


def _stretches(messages: Iterable[Recorded], image_topic: str) -> Iterator[list[Recorded]]:
    """The bag, cut after each image, so that one is written while the next is inferred."""
    stretch, size = [], 0
    for message in messages:
        stretch.append(message)
        size += len(message[2]) + 200  # About what Python needs to hold one.
        if message[0].topic == image_topic or size > STRETCH_BYTES:
            yield stretch
            stretch, size = [], 0
    yield stretch


def run(arguments: Namespace) -> None:
    from md2e_core.bag.reading import ADDED_TOPICS, open_bag
    from md2e_core.bag.writing import new_bag

    source, output = arguments.input.resolve(), arguments.output.resolve()
    require_new(output)
    if source in output.parents:
        raise InputError("the output must lie outside the input bag")
    storage = arguments.storage or (
        "mcap" if source.suffix == ".mcap" or any(source.glob("*.mcap*")) else "sqlite3"
    )
    with open_bag(source) as reader:
        converter = _Converter(arguments, reader)
        with new_bag(output, storage) as writer:
            added = [*reader.custom.get(ADDED_TOPICS, "").split(), *converter.added.values()]
            for key, value in (reader.custom | {ADDED_TOPICS: " ".join(added)}).items():
                writer.set_custom_data(key, str(value))
            copies = writer.copy_connections(reader)
            messages = tqdm(
                reader.messages(), total=reader.message_count, unit="message", disable=None
            )
            stretches = _stretches(messages, converter.image_topic)
            for stretch, converting in prefetched(converter.additions, stretches, ahead=1):
                for connection, time, data in stretch:
                    writer.write(copies[id(connection)], time, data)
                for addition in converting.result():
                    writer.add(*addition)
            converter.notes.say()
            if not converter.done:
                raise InputError(f"no image of {converter.image_topic} is usable")
    print(
        f"wrote {arguments.output}, with depth for {converter.done} images of "
        f"{converter.image_topic}"
    )
