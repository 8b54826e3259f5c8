"""Copy a ROS 2 recording, with depth, CameraInfo and cloud topics added."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from md2e_core import DepthStream, InputError, Masking
from md2e_core.cli import options
from md2e_core.messages.camera_info import choose_camera, is_rectified, sibling_info_topic
from md2e_core.messages.images import decode_image, stamp_seconds
from md2e_core.messages.outputs import TOPICS, Fields, Outputs
from md2e_core.outputs.clouds import CloudSettings
from md2e_core.scale.anchors import unused_notes
from md2e_core.stream import StreamSettings
from md2e_core.system.files import atomic, require_new
from md2e_core.system.prefetch import prefetched

DEFAULT_TOPICS = ("depth/image", "depth/camera_info", "points")
MAX_NOTES = 20
STRETCH_BYTES = 8_000_000
Recorded = tuple[Any, int, bytes]  # Connection, time and data.
Addition = tuple[str, str, int, Any, Fields]  # As `BagWriter.add` takes them.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, help="a bag's folder, or its .mcap or .db3 file; only read"
    )
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new bag's folder")
    parser.add_argument("--image", metavar="TOPIC", help="needed only if there are several")
    parser.add_argument(
        "--camera-info",
        metavar="TOPIC",
        help="default: the one beside the image; `none` ignores it",
    )
    parser.add_argument(
        "--horizontal-fov",
        type=float,
        default=0,
        metavar="DEGREES",
        help="used without valid CameraInfo",
    )
    parser.add_argument(
        "--anchor",
        action="append",
        default=[],
        metavar="TOPIC",
        help="a LaserScan, Range or PointCloud2 to anchor depth to",
    )
    parser.add_argument(
        "--topics",
        nargs="+",
        default=DEFAULT_TOPICS,
        choices=TOPICS,
        metavar="NAME",
        help=f"what to add, of: {', '.join(TOPICS)}",
    )
    parser.add_argument("--prefix", default="/md2e", help="of the new topics (default: /md2e)")
    parser.add_argument("--storage", choices=["sqlite3", "mcap"], help="default: the input's")
    options.add_estimator(parser)
    for group in (StreamSettings, Masking, CloudSettings):
        options.add_settings(parser, group)


class _Converter:
    def __init__(self, arguments: Namespace, reader: Any) -> None:
        from md2e_core.bag.anchors import BagAnchors
        from md2e_core.bag.reading import IMAGE_TYPES, choose_topic, first_message

        self.arguments, self.notes, self.done = arguments, Counter[str](), 0
        self.reader = reader
        self.masking, self.cloud = (
            options.settings(arguments, Masking),
            options.settings(arguments, CloudSettings),
        )
        self.image_topic = choose_topic(
            reader, arguments.image, IMAGE_TYPES, "--image", depth=False
        )
        self.info_topic = arguments.camera_info or sibling_info_topic(self.image_topic)
        if arguments.camera_info not in (None, "none"):
            self.info_topic = choose_topic(
                reader, self.info_topic, ["sensor_msgs/msg/CameraInfo"], "--camera-info"
            )
        self.info = first_message(
            reader, self.info_topic
        )  # It may be recorded after the first image.
        self.anchors = BagAnchors(reader, arguments.anchor)
        names = [*arguments.topics, *["clearing_points"] * self.cloud.clearing]
        self.added = {name: "/" + f"{arguments.prefix}/{name}".strip("/") for name in names}
        if clash := set(self.added.values()) & set(reader.topics):
            raise InputError(f"the bag already has {min(clash)}: choose another --prefix")
        self.stream = DepthStream(
            options.estimator(arguments), **options.settings(arguments, StreamSettings).model_dump()
        )

    def note(self, text: str) -> None:
        self.notes[
            text if text in self.notes or len(self.notes) < MAX_NOTES else "other faults"
        ] += 1

    def outputs(self, image: Any) -> Outputs:
        rgb, stamp = decode_image(image), stamp_seconds(image)
        camera, _, fault = choose_camera(
            self.info,
            rgb.shape[1],
            rgb.shape[0],
            is_rectified(self.image_topic),
            self.arguments.horizontal_fov,
        )
        anchors, missing = self.anchors.around(stamp, image.header.frame_id)
        frame = self.stream.step(rgb, stamp, camera, anchors=anchors)
        unused = unused_notes(missing | self.stream.anchor_status)
        for text in filter(None, (fault, frame.problem, *unused.values())):
            self.note(text)
        self.done += 1
        return Outputs(
            frame, self.masking, self.cloud, self.stream.estimator.model.spec.relative_error
        )

    def additions(self, messages: list[Recorded]) -> list[Addition]:
        """The new messages for a stretch of the bag, which all follow its last one."""
        from rosbags.highlevel import AnyReaderError

        read, added = self.reader.deserialize, []
        for connection, time, data in messages:
            try:
                if connection.topic == self.info_topic:
                    self.info = read(data, connection.msgtype)
                elif connection.topic in self.anchors.topics:
                    self.anchors.note(connection.topic, read(data, connection.msgtype))
                elif connection.topic == self.image_topic:
                    outputs = self.outputs(image := read(data, connection.msgtype))
                    for name, topic in self.added.items():
                        kind, fields = TOPICS[name]
                        added.append((topic, kind, time, image.header, fields(outputs)))
            except (InputError, AnyReaderError) as error:
                self.note(f"a message on {connection.topic} was refused: {error}")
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


def run(arguments: Namespace) -> int:
    from md2e_core.bag.reading import open_bag
    from md2e_core.bag.writing import BagWriter

    source, output = arguments.input.resolve(), arguments.output.resolve()
    require_new(output)
    if source in output.parents:
        raise InputError("the output must lie outside the input bag")
    storage = arguments.storage or (
        "mcap" if source.suffix == ".mcap" or any(source.glob("*.mcap*")) else "sqlite3"
    )
    with open_bag(source) as reader:
        converter = _Converter(arguments, reader)
        with atomic(output) as staged, BagWriter(staged, storage) as writer:
            copies = writer.copy_connections(reader)
            messages = tqdm(
                reader.messages(), total=reader.message_count, unit="message", disable=None
            )
            stretches = _stretches(messages, converter.image_topic)
            for stretch, converting in prefetched(converter.additions, stretches, ahead=1):
                for connection, time, data in stretch:
                    writer.write(copies[connection.id], time, data)
                for addition in converting.result():
                    writer.add(*addition)
    for text, count in converter.notes.most_common():
        print(f"{count} times: {text}", file=sys.stderr)
    print(
        f"wrote {arguments.output}, with depth for {converter.done} images of "
        f"{converter.image_topic}"
    )
    return int(not converter.done)
