"""The real node's status and memory, when things go wrong around it."""

import time

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from encodings_of import encode
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from md2e_core import Camera
from md2e_core.messages.outputs import camera_fields
from md2e_ros.conversion import to_message
from md2e_ros.loss import Loss


def test_a_latched_calibration_a_frozen_camera_and_flat_memory(start, photo):
    robot, fields = start(), encode(photo[::2, ::2])
    info = to_message("CameraInfo", Header(), camera_fields(Camera.from_fov(320, 240, 50)))
    robot.send(
        "camera_info", info, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    )
    robot.listen("depth/image")
    robot.diagnosed("running", lambda: robot.show(fields), intrinsics="camera_info")

    def repeat():
        robot.send("image", robot.picture(fields, second=7))

    robot.diagnosed("no fresh depth", repeat)
    robot.diagnosed("the camera is frozen", repeat)
    assert robot.statuses["camera"].level == DiagnosticStatus.ERROR
    robot.heard["depth/image"].clear()
    robot.diagnosed("no fresh depth", repeat)
    assert not robot.heard["depth/image"]

    memory = []
    for _ in range(4):
        for label in ("deactivate", "cleanup", "configure", "activate"):
            robot.call(ChangeState, "change_state", transition=Transition(label=label))
        robot.show(fields)
        memory.append(psutil.Process(robot.process.pid).memory_info().rss / 1e6)
    assert max(memory) - memory[0] < 40


def test_a_build_is_an_error_for_its_own_camera_alone(start, photo):
    robot, fields = start("cameras:=[a,b]").listen("depth/image", camera="a/"), encode(photo)
    robot.show(fields, "a/image")
    robot.listen("depth/image", camera="b/")
    del robot.heard["b/depth/image"]

    def both():
        robot.send("b/image", robot.picture(encode(photo[:90])))
        robot.show(fields, "a/image")

    [builder, *_] = robot.until(psutil.Process(robot.process.pid).children, both)
    builder.suspend()
    try:
        robot.diagnosed("an engine is being built", both, camera="b")
        assert robot.statuses["b"].level == DiagnosticStatus.ERROR
        robot.diagnosed("running", both, camera="a")
    finally:
        builder.kill()


@pytest.mark.parametrize("announced", [False, True])
@pytest.mark.parametrize("share", [0, 0.3, 0.92])
def test_loss_is_seen_however_few_frames_arrive(share, announced, monkeypatch):
    rng, loss = np.random.default_rng(0), Loss()
    for number in range(300):
        monkeypatch.setattr(time, "monotonic", lambda at=number / 30: at)
        stamp = 1000 + number / 30 + rng.normal(0, 0.0005)
        if announced:
            loss.announced(stamp)
        if rng.random() >= share:
            loss.arrived(stamp)
    assert loss.share() == pytest.approx(share, abs=0.1)
