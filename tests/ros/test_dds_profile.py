"""The node's own Fast DDS profile, against a camera and listeners that have none."""

import os
from pathlib import Path

import psutil
import pytest
from encodings_of import encode
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from md2e_ros import dds_profile
from md2e_ros.dds_profile import FILE_VARIABLES, OWN_FILES, OWN_VARIABLES, large_images


@pytest.mark.skipif(
    int(dds_profile.SOCKET_LIMIT.read_text()) < dds_profile.SMALLEST, reason="rmem_max is small"
)
def test_no_best_effort_picture_is_lost_going_in_or_out(start, photo):
    robot, heard = start().listen("depth/camera_info"), []
    robot.node.create_subscription(
        Image,
        "md2e/depth/image",
        lambda m: heard.append(m.header.stamp.sec),
        qos_profile_sensor_data,
    )
    robot.until(lambda: heard, lambda: robot.show(encode(photo), qos=qos_profile_sensor_data))
    for _ in range(30):
        robot.send("image", picture := robot.picture(encode(photo)))
        robot.until(lambda: picture.header.stamp.sec in heard)  # noqa: B023


@pytest.mark.parametrize("variable", ["ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE"])
def test_localhost_only_stays_so(start, monkeypatch, variable):
    value = os.environ[variable]
    monkeypatch.delenv("ROS_LOCALHOST_ONLY")
    monkeypatch.delenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    monkeypatch.setenv(variable, value)
    robot = start("autostart:=false")
    robot.until(lambda: robot.statuses)
    bound = {each.laddr for each in psutil.Process(robot.process.pid).net_connections("udp")}
    discovery_multicast = 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"])
    assert bound and discovery_multicast not in {address.port for address in bound}


@pytest.mark.parametrize("own", [*OWN_VARIABLES, *OWN_FILES])
def test_a_users_own_settings_are_left_alone(own, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if own in OWN_FILES:
        Path(own).touch()
    else:
        monkeypatch.setenv(own, "mine")
    before = dict(os.environ)
    with large_images():
        assert os.environ == before


def test_a_small_socket_limit_is_named_and_keeps_shared_memory(monkeypatch, tmp_path, caplog):
    caplog.set_level("INFO", "md2e")
    (limit := tmp_path / "rmem_max").write_text("212992\n")
    monkeypatch.setattr(dds_profile, "SOCKET_LIMIT", limit)
    with large_images():
        assert dds_profile.UDP_ONLY not in Path(os.environ[FILE_VARIABLES[0]]).read_text()
    assert "sysctl -w net.core.rmem_max" in caplog.text
    assert not os.environ.keys() & set(FILE_VARIABLES)
