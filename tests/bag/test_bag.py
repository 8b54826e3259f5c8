import sqlite3

import numpy as np
import pytest
import rclpy.serialization
from recordings import STORE, header, make, write_rgbd
from sensor_msgs.msg import PointCloud2

from md2e_core import Camera, InputError
from md2e_core.bag.reading import messages, open_bag
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main
from md2e_core.data.readers import Source, list_samples
from md2e_core.messages.images import decode_depth
from md2e_core.messages.outputs import cloud_fields, image_fields
from md2e_core.system.files import sha256

CAMERA = Camera.from_fov(640, 480, 50)


def contents(path):
    with open_bag(path) as reader:
        return [
            (connection.topic, time, bytes(data)) for connection, time, data in reader.messages()
        ]


def convert(source, output, *options):
    return main(["bag", str(source), "-o", str(output), *options])


@pytest.mark.parametrize(("storage", "suffix"), [("sqlite3", "db3"), ("mcap", "mcap")])
def test_topics_are_added_and_the_rest_is_untouched(
    tmp_path, photo, frame, storage, suffix, capsys
):
    source = write_rgbd(tmp_path / "in", [(photo, frame.depth, CAMERA)] * 3, storage)
    hashes = {file: sha256(file) for file in source.iterdir()}
    assert convert(source, tmp_path / "out", "--no-use-focal-length") == 0
    assert {file: sha256(file) for file in source.iterdir()} == hashes
    assert (tmp_path / "out" / f"out.{suffix}").exists()
    written = contents(tmp_path / "out")
    assert [row for row in written if row[0].startswith("/cam")] == contents(source)
    clouds = [
        rclpy.serialization.deserialize_message(d, PointCloud2)
        for t, _, d in written
        if t == "/md2e/points"
    ]
    assert [cloud.header.stamp.nanosec for cloud in clouds] == [0, 10**8, 2 * 10**8]
    with open_bag(tmp_path / "out") as reader:
        np.testing.assert_allclose(
            decode_depth(next(messages(reader, "/md2e/depth/image"))[1]),
            frame.masked_depth(),
            rtol=1e-4,
        )
        assert next(messages(reader, "/md2e/depth/camera_info"))[1].k[0] == CAMERA.fx
    for arguments, cause in [
        ((source, tmp_path / "out"), "never overwritten"),
        ((source, source / "inner"), "outside the input"),
        ((tmp_path / "out", tmp_path / "again"), "already has /md2e"),
        ((source, tmp_path / "again", "--image", "/other"), "it has: /cam/depth, /cam/image_raw"),
        ((tmp_path, tmp_path.parent / "again"), "cannot be read as a bag"),
    ]:
        assert convert(*arguments) == 1
        assert cause in capsys.readouterr().err


def test_anchors_broken_frames_and_types_with_no_definition(tmp_path, photo, frame, capsys):
    in_base = frame.camera.unproject(1.3 * frame.depth, 40)[..., [2, 0, 1]] * (1, -1, -1) + (
        0,
        0,
        0.5,
    )
    pose = make(
        "geometry_msgs/Transform",
        make("geometry_msgs/Vector3", 0, 0, 0.5),
        make("geometry_msgs/Quaternion", -0.5, 0.5, -0.5, 0.5),
    )
    tf = make(
        "tf2_msgs/TFMessage",
        [make("geometry_msgs/TransformStamped", header(0, "base"), "optical", pose)],
    )
    with BagWriter(tmp_path / "in", "sqlite3") as writer:
        writer.write(
            writer.add_connection("/tf_static", tf.__msgtype__, typestore=STORE),
            0,
            STORE.serialize_cdr(tf, tf.__msgtype__),
        )
        writer.write(
            writer.add_connection("/own", "robot/msg/Own", msgdef="int8 a", rihs01="x"),
            0,
            b"\0\1\0\0\7",
        )
        writer.add(
            "/lidar",
            "PointCloud2",
            1,
            header(1, "base"),
            cloud_fields(in_base.astype(np.float32), True),
        )
        writer.add("/image", "Image", 2, header(2), image_fields(photo, "rgb8") | {"step": 5})
        writer.add("/image", "Image", 3, header(3), image_fields(photo, "rgb8"))
    with sqlite3.connect(tmp_path / "in/in.db3") as database:  # As Humble records.
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3"
        )
    assert convert(tmp_path / "in", tmp_path / "out", "--anchor", "/lidar") == 0
    assert "1 times: a message on /image was refused: step is 5" in capsys.readouterr().err
    assert ("/own", 0, b"\0\1\0\0\7") in contents(tmp_path / "out")
    with open_bag(tmp_path / "out") as reader:
        [(_, depth)] = messages(reader, "/md2e/depth/image")
        assert np.nanmedian(decode_depth(depth) / frame.depth) == pytest.approx(1.3, abs=0.02)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_bag_as_training_data(tmp_path, photo, storage):
    truths = [
        (photo + np.uint8(n), np.full((480, 640), n + 1, np.float32), CAMERA) for n in range(3)
    ]
    samples = list_samples(
        Source(format="bag", path=write_rgbd(tmp_path / "good", truths, storage))
    )
    for sample, (rgb, depth, camera) in zip(samples[::-1], truths[::-1], strict=True):
        loaded = sample.load()
        assert (
            (loaded.rgb == rgb).all() and (loaded.depth == depth).all() and loaded.camera == camera
        )
    with pytest.raises(InputError, match="may not be registered"):
        list_samples(
            Source(format="bag", path=write_rgbd(tmp_path / "raw", truths, storage, "infrared"))
        )
