"""The scan and the obstacles from the shipped weights, with no setting but TF."""

import numpy as np
import pytest
from known_scenes import as_tf, mount_of, room_with_a_box
from recordings import header, link, write_tf
from std_msgs.msg import Header

from md2e_core.bag.reading import messages, open_bag
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main
from md2e_core.messages.outputs import camera_fields, image_fields
from md2e_core.picture.mounted import moved
from md2e_ros.conversion import to_message

RGB, CAMERA = room_with_a_box()


def check(scan, obstacles):
    ranges = np.asarray(scan.ranges)
    angles = np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(ranges)))
    assert scan.header.frame_id == "base_footprint" and obstacles.header.frame_id == "optical"
    np.testing.assert_allclose(ranges[abs(angles) < 5], 1.2, atol=0.25)  # As benchmarks count.
    assert not (ranges[abs(angles) > 10] < 1.5).any() and np.isnan(ranges[abs(angles) > 45]).all()
    points = np.frombuffer(obstacles.data, np.float32).reshape(-1, 4)[:, :3]
    x, y, _ = moved(points, mount_of()).T
    assert (x < 1.5).sum() > 100 and (abs(y[x < 1.5]) < 0.25).all()


def test_the_bag_command(tmp_path, capsys):
    with BagWriter(tmp_path / "in", "mcap") as writer:
        write_tf(writer, "/tf_static", 0, link(0, "base_footprint", "optical", *as_tf(mount_of())))
        writer.add("/camera_info", "CameraInfo", 1, header(1), camera_fields(CAMERA))
        for time, rgb in ((10**9, RGB), (2 * 10**9, 0 * RGB)):
            writer.add("/image", "Image", time, header(time), image_fields(rgb, "rgb8"))
    assert main(["bag", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    with open_bag(tmp_path / "out") as reader:
        (scan, blind), (obstacles,) = (
            [message for _, message in messages(reader, f"/md2e/{topic}")]
            for topic in ("scan", "obstacles")
        )
    check(scan, obstacles)
    assert np.isnan(blind.ranges).all() and "no obstacles are given" in capsys.readouterr().err


def test_the_node(start):
    tf2_ros = pytest.importorskip("tf2_ros")
    from geometry_msgs.msg import Quaternion, TransformStamped

    robot = start().listen("scan", "obstacles")
    mount = TransformStamped(header=Header(frame_id="base_footprint"), child_frame_id="optical")
    shift, turn = as_tf(mount_of())
    mount.transform.translation.z = shift[2]
    mount.transform.rotation = Quaternion(**dict(zip("xyzw", turn, strict=True)))
    broadcaster = tf2_ros.StaticTransformBroadcaster(robot.node)
    broadcaster.sendTransform(mount)
    info = {"camera_info": to_message("CameraInfo", Header(), camera_fields(CAMERA))}

    def show():
        return robot.show(image_fields(RGB, "rgb8"), also=info)

    robot.diagnosed("", show, **{"anchor.floor.state": "active", "intrinsics": "camera_info"})
    check(*show().values())


def test_with_no_tf_the_node_says_why_it_gives_no_scan(start):
    robot = start().listen("scan")
    picture = image_fields(RGB, "rgb8")
    robot.diagnosed("no scan is given", lambda: robot.send("image", robot.picture(picture)))
    assert not robot.heard["scan"]
