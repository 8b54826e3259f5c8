import sqlite3

import numpy as np
import pytest
import rclpy.serialization
from recordings import OPTICAL, header, link, write_rgbd, write_tf
from sensor_msgs.msg import PointCloud2

from md2e_core import Camera, InputError
from md2e_core.bag.reading import messages, open_bag
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main
from md2e_core.data.readers import Source, list_samples
from md2e_core.messages.images import decode_depth, decode_image
from md2e_core.messages.outputs import camera_fields, cloud_fields, image_fields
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
    with BagWriter(tmp_path / "in", "sqlite3") as writer:
        write_tf(writer, "/rover/tf_static", 0, link(0, "/base", "optical", (0, 0, 0.5), OPTICAL))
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
    assert "a message on /image was refused: step is 5" in capsys.readouterr().err
    assert ("/own", 0, b"\0\1\0\0\7") in contents(tmp_path / "out")
    with open_bag(tmp_path / "out") as reader:
        [(_, depth)] = messages(reader, "/md2e/depth/image")
        assert np.nanmedian(decode_depth(depth) / frame.depth) == pytest.approx(1.3, abs=0.02)


def added(path, topic):
    with open_bag(path) as reader:
        return [message for _, message in messages(reader, f"/md2e/{topic}")]


def test_old_transforms_are_not_used(tmp_path, photo, frame, capsys):
    late, points = 600 * 10**9, frame.camera.unproject(1.3 * frame.depth, 40)
    with BagWriter(tmp_path / "in", "mcap") as writer:
        write_tf(writer, "/tf", 1, link(1, "lidar", "optical"))
        writer.add("/lidar", "PointCloud2", late, header(late, "lidar"), cloud_fields(points, True))
        writer.add("/image", "Image", late + 1, header(late), image_fields(photo, "rgb8"))
    assert convert(tmp_path / "in", tmp_path / "out", "--anchor", "/lidar") == 0
    assert "the latest is 600.00 s away" in capsys.readouterr().err
    [depth] = added(tmp_path / "out", "depth/image")
    assert np.nanmedian(decode_depth(depth) / frame.depth) == pytest.approx(1)


def test_its_own_robots_tf_turns_a_camera_upright(tmp_path, photo, frame):
    with BagWriter(tmp_path / "in", "mcap") as writer:
        for robot, turn in (("r0", OPTICAL), ("r1", (0.5,) * 4), ("r2", OPTICAL)):
            write_tf(writer, f"/{robot}/tf_static", 0, link(0, "base_link", "optical", turn=turn))
        writer.add("/r1/cam/image", "Image", 1, header(1), image_fields(photo[::-1, ::-1], "rgb8"))
    assert convert(tmp_path / "in", tmp_path / "out") == 0
    [depth] = added(tmp_path / "out", "depth/image")
    assert np.nanmean(abs(decode_depth(depth)[::-1, ::-1] / frame.depth - 1)) < 0.001


def test_a_distorted_camera_gets_its_colour_unless_it_is_rectified(tmp_path, photo, estimator):
    lens = Camera(640, 480, 700, 700, 319.5, 239.5, (-0.3, 0.1, 0, 0, 0))
    with BagWriter(tmp_path / "in", "mcap") as writer:
        info = camera_fields(lens) | {"d": np.array(lens.distortion)}
        writer.add("/camera_info", "CameraInfo", 1, header(1), info)
        writer.add("/image_raw", "Image", 2, header(1), image_fields(photo, "rgb8"))
    assert convert(tmp_path / "in", tmp_path / "raw") == 0
    [colour] = added(tmp_path / "raw", "color/image")
    np.testing.assert_array_equal(decode_image(colour), estimator(photo, lens).rgb)
    assert (
        convert(tmp_path / "in", tmp_path / "done", "--rectification=done", "--frame-id=eye") == 0
    )
    assert not added(tmp_path / "done", "color/image")
    assert added(tmp_path / "done", "points")[0].header.frame_id == "eye"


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
