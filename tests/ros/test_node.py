"""The real node, in a process of its own, over DDS."""

import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from builtin_interfaces.msg import Time
from encodings_of import encode
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, LaserScan
from std_msgs.msg import Header

from md2e_core import Camera
from md2e_core.messages.camera_info import decode_camera
from md2e_core.messages.images import decode_depth, decode_image
from md2e_core.messages.outputs import TOPICS, camera_fields, cloud_fields
from md2e_core.picture.files import read_picture, to_uint16
from md2e_core.picture.resize import resize_image
from md2e_ros.conversion import to_message


def depth_of(answers):
    return decode_depth(answers["depth/image"])


def distance(answers, frame):
    return np.nanmedian(np.abs(depth_of(answers) / frame.depth - 1))


def info_of(camera, **changes):
    return to_message("CameraInfo", Header(), camera_fields(camera) | changes)


def test_outputs_agree_with_each_other_and_with_the_library(start, photo, frame):
    robot = start("cloud.clearing:=true").listen(*TOPICS.keys() - {"scan"})  # It needs TF.
    answers = robot.show(encode(photo))
    assert {(m.header.frame_id, m.header.stamp.nanosec) for m in answers.values()} == {
        ("optical", 7)
    }
    depth = np.frombuffer(answers["depth/image"].data, "<f4").reshape(480, 640)
    np.testing.assert_allclose(depth, frame.masked_depth(), rtol=1e-4)
    np.testing.assert_array_equal(
        np.frombuffer(answers["depth/image_raw"].data, "<u2"), to_uint16(depth).ravel()
    )
    np.testing.assert_array_equal(decode_image(answers["color/image"]), photo)

    info, cloud = answers["depth/camera_info"], answers["points"]
    assert info == answers["color/camera_info"] and not any(info.d)
    np.testing.assert_allclose(info.k.reshape(3, 3), frame.camera.matrix, rtol=1e-4)
    np.testing.assert_array_equal(info.p.reshape(3, 4)[:, :3].ravel(), info.k)
    assert [(f.name, f.offset, f.datatype) for f in cloud.fields] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
        ("rgb", 12, 7),
    ]
    assert len(cloud.data) == cloud.width * cloud.height * cloud.point_step
    points = np.frombuffer(cloud.data, "<f4").reshape(-1, 4)
    u, v = np.rint(decode_camera(info, 640, 480).project(points[:, :3])).astype(int).T
    assert len(points) == np.isfinite(depth[::2, ::2]).sum()
    np.testing.assert_array_equal(points[:, 2], depth[v, u])
    np.testing.assert_array_equal(points.view(np.uint8)[:, [14, 13, 12]], photo[v, u])
    assert 0 < answers["clearing_points"].width < cloud.width

    values = robot.diagnosed(
        "running", lambda: robot.show(encode(photo)), intrinsics="estimated", reliability="reliable"
    )
    assert float(values["t"]) == pytest.approx(frame.score, rel=1e-3)
    assert {"backend", "precision", "input_hz", "output_hz", "delay_ms", "dropped"} <= values.keys()


def test_encodings_sizes_stamps_and_broken_frames(start, photo, frame, estimator):
    robot = start().listen("depth/image")
    for encoding in ("bgra8", "yuv422", "yuyv", "nv21", "bayer_grbg16"):
        assert distance(robot.show(encode(photo, encoding, padding=6)), frame) < 0.06
    short = encode(photo) | {"data": np.zeros(1000, np.uint8)}
    robot.diagnosed("data has 1000 bytes", lambda: robot.send("image", robot.picture(short)))
    robot.diagnosed(
        "'h264'", lambda: robot.send("image", robot.picture(encode(photo) | {"encoding": "h264"}))
    )
    portrait = np.ascontiguousarray(photo[:, 140:500])
    assert distance(robot.show(encode(portrait)), estimator(portrait)) < 1e-4
    for second in (0, 5000, 3):
        assert robot.show(encode(photo), second=second)["depth/image"].header.stamp.sec == second
    assert np.isnan(depth_of(robot.show(encode(photo * 0)))).all()
    robot.diagnosed("lens is covered", lambda: robot.show(encode(photo * 0)))
    robot.diagnosed("frame_id is empty", lambda: robot.show(encode(photo), frame_id=""))
    assert robot.set("frame_id", "eye").successful
    assert robot.show(encode(photo))["depth/image"].header.frame_id == "eye"


def test_intrinsics_come_from_camera_info_then_the_parameter_then_the_estimate(
    start, photo, estimator
):
    robot = start(arguments=["-r", "image:=cam/image_raw"]).listen(
        "depth/camera_info", "color/image"
    )

    def answers_with(info, text="", **values):
        def show():
            return robot.show(encode(photo), "cam/image_raw", {"cam/camera_info": info})

        robot.diagnosed(text, show, **values)
        return show()

    answers_with(CameraInfo(width=640, height=480), "running", intrinsics="estimated")
    assert robot.set("horizontal_fov", 60).successful
    typed = info_of(Camera.from_fov(640, 480, 60), k=np.array([500.0, 0, 0, 0, 1, 0, 0, 0, 1]))
    assert answers_with(typed, "CameraInfo is ignored", intrinsics="horizontal_fov")[
        "depth/camera_info"
    ].k[0] == pytest.approx(554.26, abs=0.01)
    lens = Camera(1280, 960, 1400, 1400, 639.5, 479.5, (-0.3, 0.1, 0, 0, 0))
    answers = answers_with(info_of(lens, d=np.array(lens.distortion)), intrinsics="camera_info")
    assert decode_camera(answers["depth/camera_info"], 640, 480) == Camera(
        640, 480, 700, 700, 319.5, 239.5
    )
    np.testing.assert_array_equal(decode_image(answers["color/image"]), estimator(photo, lens).rgb)
    foreign = info_of(Camera.from_fov(640, 480, 130))
    answers_with(foreign, "another camera's")
    assert robot.set("use_camera_info", False).successful
    answers_with(foreign, intrinsics="horizontal_fov")


def test_compressed_input(start, photo, frame):
    robot = start("image_transport:=compressed").listen("depth/image")
    jpeg = {
        "format": "rgb8; jpeg compressed bgr8",
        "data": cv2.imencode(".jpg", photo[..., ::-1])[1].ravel(),
    }
    broken = jpeg | {"data": jpeg["data"][:9000]}
    robot.diagnosed(
        "truncated",
        lambda: robot.send("image/compressed", robot.picture(broken, kind="CompressedImage")),
    )
    assert distance(robot.show(jpeg, "image/compressed", kind="CompressedImage"), frame) < 0.06


def test_a_silent_topic_then_a_lossy_best_effort_camera(start, photo):
    robot = start().listen("depth/camera_info")
    small = encode(resize_image(photo, (96, 128)))
    robot.send("elsewhere", robot.picture(small))
    robot.diagnosed(
        f"no image arrives on {robot.namespace}/image: it has no publisher; these have: "
        f"{robot.namespace}/elsewhere"
    )
    robot.show(small, qos=qos_profile_sensor_data)

    def with_gaps():
        for skipped in (0, 0, 2):
            [next(robot.seconds) for _ in range(skipped)]
            robot.send("image", robot.picture(small))

    robot.diagnosed(
        "from rest are lost: make that publisher reliable, raise net.core.rmem_max",
        with_gaps,
        reliability="best_effort",
    )


def test_qos_overrides_win(start, photo):
    robot = start(
        "qos_overrides./overridden.subscription.reliability:=best_effort",
        arguments=["-r", "image:=/overridden"],
    )
    robot.listen("depth/camera_info").show(encode(photo[::5, ::5]), "/overridden")
    assert robot.diagnosed()["reliability"] == "best_effort"


def test_no_work_without_listeners_and_only_the_newest_frame(start, photo):
    robot, small = start(), encode(photo[::4, ::4])
    idle = partial(robot.diagnosed, "idle", lambda: robot.send("image", robot.picture(small)))
    robot.until(lambda: int(idle()["received"]) > 3)
    assert idle()["published"] == "0" and "running on" not in robot.log.read_text()
    robot.listen("depth/camera_info").show(small)
    before = int(robot.diagnosed()["received"])
    for second in range(1, 61):
        robot.send("image", robot.picture(small, second))
        time.sleep(0.001)
    heard = robot.heard["depth/camera_info"]
    robot.until(lambda: 60 in heard)
    assert len([second for second in heard if second <= 60]) < 40
    values = robot.diagnosed()
    assert int(values["dropped"]) > 0 and int(values["received"]) > before


def test_parameters_are_checked_and_change_live(start, photo, frame):
    robot = start().listen("depth/image")
    robot.show(encode(photo))
    for name, value, reason in [
        ("cloud.stride", -1, "greater than or equal to 0"),
        ("max_range", "far", "valid number"),
        ("depth_scale", float("nan"), "finite"),
        ("model", "other", "only while the node is unconfigured"),
    ]:
        result = robot.set(name, value)
        assert not result.successful and reason in result.reason
    assert robot.set("depth_scale", 2).successful and robot.set("max_range", 6).successful
    depth = depth_of(robot.show(encode(photo)))
    assert np.nanmax(depth) <= 6 and np.nanmedian(depth / frame.depth) == pytest.approx(2)


def test_the_lifecycle(start, photo):
    robot = start("autostart:=false").listen("depth/image")

    def go(label):
        robot.call(ChangeState, "change_state", transition=Transition(label=label))
        return robot.call(GetState, "get_state").current_state.label

    assert robot.set("model", "/no/such/model").successful
    assert go("configure") == "unconfigured"
    assert "not a model folder" in robot.log.read_text()
    impossible = robot.node.create_client(ChangeState, "md2e/change_state")
    impossible.call_async(
        ChangeState.Request(transition=Transition(id=Transition.TRANSITION_DEACTIVATE))
    )
    assert robot.set("model", "").successful
    for _ in range(2):
        assert go("configure") == "inactive"
        robot.diagnosed(
            "inactive", lambda: robot.send("image", robot.picture(encode(photo))), published="0"
        )
        assert go("activate") == "active"
        robot.show(encode(photo))
        assert [go("deactivate"), go("cleanup")] == ["inactive", "unconfigured"]


def test_several_cameras_share_one_model(start, photo, frame, estimator):
    robot = (
        start("cameras:=[front,rear]", "frame_id:=shared", "rear.frame_id:=behind")
        .listen("depth/image", camera="front/")
        .listen("depth/image", camera="rear/")
    )
    answers = robot.show(
        encode(photo), "front/image", {"rear/image": robot.picture(encode(photo[:, ::-1]))}
    )
    assert distance({"depth/image": answers["front/depth/image"]}, frame) < 1e-4
    assert distance({"depth/image": answers["rear/depth/image"]}, estimator(photo[:, ::-1])) < 1e-4
    assert robot.log.read_text().count("running on") == 1
    assert [answer.header.frame_id for answer in answers.values()] == ["shared", "behind"]
    assert "there is no parameter" not in robot.log.read_text()

    assert robot.set("rear.min_range", 50).successful
    assert "camera rear" in robot.set("max_range", 40).reason
    front, rear = robot.show(
        encode(photo), "front/image", {"rear/image": robot.picture(encode(photo))}
    ).values()
    assert np.isfinite(depth_of({"depth/image": front})).mean() > 0.5
    assert not np.isfinite(depth_of({"depth/image": rear})).any()


def test_it_recovers_when_its_backend_fails(start, photo, frame):
    robot = start("backend:=cpu", "precision:=fp32", "setting:=fast").listen("depth/image")
    builders = robot.until(
        psutil.Process(robot.process.pid).children,
        lambda: robot.send("image", robot.picture(encode(photo))),
    )
    builders[0].kill()
    robot.diagnosed("a frame was lost to BackendError")
    assert distance(robot.show(encode(photo)), frame) < 0.3


def test_anchors_correct_depth_and_report_their_state(start, photo, frame):
    robot = start("anchor.points:=true", "anchor.scan:=true").listen("depth/image")
    points = frame.camera.unproject(1.3 * frame.depth, 40)
    cloud = to_message("PointCloud2", Header(frame_id="optical"), cloud_fields(points, True))
    also = {"anchor_points": cloud, "scan": LaserScan(header=Header(frame_id="nowhere"))}
    values = robot.diagnosed(
        "no transform from 'nowhere'",
        lambda: robot.show(encode(photo), also=also),
        **{"anchor.anchor_points.state": "active"},
    )
    assert float(values["anchor_scale"]) == pytest.approx(1.3, abs=0.03)
    robot.until(
        lambda: (
            abs(np.nanmedian(depth_of(robot.show(encode(photo), also=also)) / frame.depth) - 1.3)
            < 0.02
        )
    )
    robot.diagnosed("anchor_points is not used (stale", lambda: robot.show(encode(photo)))
    assert distance(robot.show(encode(photo)), frame) < 1e-4


def test_an_anchor_comes_through_tf2(start, photo, frame):
    tf2_ros = pytest.importorskip("tf2_ros")
    from geometry_msgs.msg import Quaternion, TransformStamped

    robot = start("anchor.points:=true").listen("depth/image")
    link = TransformStamped(header=Header(frame_id="base"), child_frame_id="optical")
    link.transform.rotation, link.transform.translation.z = (
        Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5),
        0.5,
    )
    broadcaster = tf2_ros.StaticTransformBroadcaster(robot.node)
    broadcaster.sendTransform(link)
    in_base = frame.camera.unproject(1.3 * frame.depth, 40)[..., [2, 0, 1]] * (1, -1, -1) + (
        0,
        0,
        0.5,
    )
    cloud = to_message(
        "PointCloud2", Header(frame_id="base"), cloud_fields(in_base.astype(np.float32), True)
    )
    values = robot.diagnosed(
        "running", lambda: robot.show(encode(photo), also={"anchor_points": cloud})
    )
    assert float(values["anchor_scale"]) == pytest.approx(1.3, abs=0.03)


def test_tf2_turns_a_camera_upright_and_moves_a_late_cloud(start, photo, frame):
    tf2_ros = pytest.importorskip("tf2_ros")
    from geometry_msgs.msg import Quaternion, TransformStamped

    robot = start("anchor.points:=true").listen("depth/image")
    mount = TransformStamped(header=Header(frame_id="base_link"), child_frame_id="optical")
    mount.transform.rotation = Quaternion(x=0.5, y=0.5, z=0.5, w=0.5)  # Upside down.
    static, moving = (
        tf2_ros.StaticTransformBroadcaster(robot.node),
        tf2_ros.TransformBroadcaster(robot.node),
    )
    static.sendTransform(mount)
    points = frame.camera.unproject(1.3 * frame.depth, 40) * (-1, -1, 1) + (0, 0, 0.4)

    def shown():
        """The robot has driven 0.4 m since the cloud was taken, 0.4 s ago."""
        second = next(robot.seconds)
        earlier = Time(sec=second - 1, nanosec=600_000_000)
        for stamp, x in ((earlier, 0.0), (Time(sec=second, nanosec=7), 0.4)):
            pose = TransformStamped(header=Header(stamp=stamp, frame_id="odom"))
            pose.child_frame_id, pose.transform.translation.x = "base_link", x
            moving.sendTransform(pose)
        cloud = cloud_fields(points.astype(np.float32), True)
        robot.send(
            "anchor_points",
            to_message("PointCloud2", Header(stamp=earlier, frame_id="optical"), cloud),
        )
        robot.pause(0.2)
        return depth_of(robot.show(encode(photo[::-1, ::-1]), second=second))[::-1, ::-1]

    robot.diagnosed("running", shown, rotation="180", **{"anchor.anchor_points.state": "active"})
    assert np.nanmedian(shown() / frame.depth) == pytest.approx(1.3, abs=0.02)


def test_the_standard_readers_read_our_messages(start, photo, frame):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    answers = (
        start("cloud.organised:=true")
        .listen("points", "depth/image", "color/image")
        .show(encode(photo))
    )
    points = point_cloud2.read_points_numpy(answers["points"], ["x", "y", "z"])
    np.testing.assert_allclose(points, frame.points()[::2, ::2].reshape(-1, 3), rtol=1e-4)
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    np.testing.assert_allclose(
        bridge.imgmsg_to_cv2(answers["depth/image"]), frame.masked_depth(), rtol=1e-4
    )
    np.testing.assert_array_equal(bridge.imgmsg_to_cv2(answers["color/image"]), photo)


@pytest.mark.parametrize(("number", "mark"), [(signal.SIGINT, ""), (signal.SIGTERM, "\ufeff")])
def test_a_file_saved_on_windows_then_a_clean_exit(start, photo, tmp_path, number, mark):
    text = (Path(__file__).parents[2] / "config/depth.yaml").read_text()
    text = text.replace("max_range: 0.0", "max_range: 3").replace("min_range:", "min_rnage:")
    (file := tmp_path / "depth.yaml").write_bytes((mark + text).replace("\n", "\r\n").encode())
    robot = start(arguments=["--params-file", str(file)]).listen("depth/image")
    assert np.nanmax(depth_of(robot.show(encode(photo)))) <= 3
    robot.send("image", robot.picture(encode(photo)))
    assert robot.stop(number) == 0
    assert (
        "no parameter 'min_rnage'" in robot.log.read_text()
        and "Traceback" not in robot.log.read_text()
    )


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [("model:=/no/such/model", "not a model folder"), ("cloud.stride:=99", "stride")],
)
def test_a_bad_start_ends_with_its_cause(start, parameter, cause):
    robot = start(parameter)
    assert robot.process.wait(60) == 1
    assert cause in robot.log.read_text() and "Traceback" not in robot.log.read_text()


def test_the_demo(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "md2e_ros.demo", "--output", tmp_path], check=True, timeout=300
    )
    assert read_picture(tmp_path / "depth.png").shape[1] == 2 * 741
    assert (tmp_path / "cloud.ply").stat().st_size > 15 * 50_000
