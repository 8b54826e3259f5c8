"""The node and `md2e bag`, given the same messages."""

import numpy as np
import rclpy.serialization
import sensor_msgs.msg
from builtin_interfaces.msg import Time
from recordings import header
from std_msgs.msg import Header

from md2e_core import Camera
from md2e_core.bag.reading import open_bag
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main
from md2e_core.messages.outputs import TOPICS, camera_fields, cloud_fields, image_fields
from md2e_ros.conversion import to_message

START, PERIOD = 9000 * 10**9, 10**9 // 15
COMPARED = ("depth/image", "depth/camera_info", "color/image", "points", "clearing_points")


def recording(photo, frame):
    """Each picture's time and messages: a pan with landmarks, one wrong set, and a black frame."""
    lens = camera_fields(Camera.from_fov(640, 480, 50)) | {"d": np.array([-0.1, 0, 0, 0, 0])}
    for number in range(8):
        rgb = np.roll(photo, 3 * number, 1) * np.uint8(number != 7)
        depth = np.roll(frame.depth, 3 * number, 1) * (2.2 if number == 4 else 1.2)
        points = cloud_fields(Camera.from_fov(640, 480, 50).unproject(depth, 40), True)
        yield (
            START + number * PERIOD,
            [
                ("camera_info", "CameraInfo", lens),
                ("anchor_points", "PointCloud2", points),
                ("image", "Image", image_fields(rgb, "rgb8")),
            ],
        )


def test_they_give_the_same_messages_and_notes(start, photo, frame, tmp_path, capsys):
    robot = start("anchor.points:=true", "cloud.clearing:=true", "max_range:=6").listen(*COMPARED)
    frames, live = list(recording(photo, frame)), {topic: [] for topic in COMPARED}
    first = {
        topic: to_message(kind, Header(frame_id="optical"), fields)
        for topic, kind, fields in frames[0][1][:2]
    }
    found = {"intrinsics": "camera_info", "anchor.anchor_points.state": "active"}
    robot.diagnosed("", lambda: robot.show(frames[0][1][2][2], also=first), **found)
    with BagWriter(tmp_path / "in", "mcap") as writer:
        for time, sent in frames:
            stamp = Time(sec=time // 10**9, nanosec=time % 10**9)
            for order, (topic, kind, fields) in enumerate(sent):
                writer.add(f"/{topic}", kind, time + order, header(time), fields)
                robot.send(topic, to_message(kind, Header(stamp=stamp, frame_id="optical"), fields))
                robot.pause(0.15)  # Topics keep no order among each other.
            for topic, heard in robot.heard.items():
                robot.until(lambda h=heard, s=stamp: s.sec in h and h[s.sec].header.stamp == s)
                live[topic].append(heard[stamp.sec])

    capsys.readouterr()
    options = ["--anchor=/anchor_points", "--clearing", "--max-range=6"]
    assert main(["bag", str(tmp_path / "in"), "-o", str(tmp_path / "out"), *options]) == 0
    with open_bag(tmp_path / "out") as reader:
        written = [(c.topic, bytes(data)) for c, _, data in reader.messages()]
    for topic, heard in live.items():
        kind = getattr(sensor_msgs.msg, TOPICS[topic][0])
        stored = [data for name, data in written if name == f"/md2e/{topic}"]
        same = [
            rclpy.serialization.deserialize_message(d, kind) == m
            for d, m in zip(stored, heard, strict=True)
        ]
        assert all(same), topic
    notes = capsys.readouterr().err.replace("/anchor_points", "anchor_points").splitlines()
    assert any("doubted" in note for note in notes) and any("covered" in note for note in notes)
    said = robot.log.read_text() + " ".join(robot.said)
    assert [note for note in notes if note.rpartition(" times: ")[2] not in said] == []
