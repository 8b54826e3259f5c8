"""The launch files, through ROS's own `launch`, with the real node. Run where that is installed."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from robot import Robot

from md2e_ros.settings import FIELDS

# Not imported, as that would stop every later logger from reaching caplog.
pytestmark = pytest.mark.skipif(not find_spec("launch_ros"), reason="no launch_ros")
ROOT = Path(__file__).parents[2]
# What `ros2 launch` does, without ros2cli.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
arguments = [tuple(word.split(":=", 1)) for word in sys.argv[2:]]
source = AnyLaunchDescriptionSource(sys.argv[1])
include = IncludeLaunchDescription(source, launch_arguments=arguments)
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""
# A consumer's stand-in writes down how it was started.
PROGRAMS = {
    "md2e_ros/depth_node": f'exec {sys.executable} -m md2e_ros.depth_node "$@"',
    **dict.fromkeys(
        [
            "rviz2/rviz2",
            "usb_cam/usb_cam_node_exe",
            "nvblox_ros/nvblox_node",
            "rtabmap_odom/rgbd_odometry",
            "rtabmap_slam/rtabmap",
        ],
        'echo "$0 $*" >> "${0%/lib/*}/started"; exec sleep 300',
    ),
}


@pytest.fixture
def launch(tmp_path, monkeypatch):
    (index := tmp_path / "share/ament_index/resource_index/packages").mkdir(parents=True)
    for name, script in PROGRAMS.items():
        (program := tmp_path / "lib" / name).parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        (index / program.parent.name).touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path}:{os.environ.get('AMENT_PREFIX_PATH', '')}")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    robots = []

    def launch(file, *arguments):
        def command(namespace):
            return [
                "-c",
                LAUNCH,
                ROOT / f"launch/{file}.launch.py",
                f"namespace:={namespace[1:]}",
                *arguments,
            ]

        robots.append(Robot(tmp_path / "log", command=command))
        return robots[-1]

    yield launch
    for robot in robots:
        robot.stop(signal.SIGINT)
        robot.node.destroy_node()


def values(robot, names):
    answer = robot.call(GetParameters, "get_parameters", names=list(names))
    return dict(zip(names, map(parameter_value_to_python, answer.values), strict=True))


def test_every_parameter_is_an_argument():
    code = "import runpy, sys; d = runpy.run_path(sys.argv[1])['generate_launch_description']()"
    code += "; print(*(a.name for a in d.get_launch_arguments()))"
    command = [sys.executable, "-c", code, ROOT / "launch/depth.launch.py"]
    assert set(subprocess.check_output(command, text=True).split()) >= FIELDS.keys()


def test_arguments_reach_the_node_with_their_types(launch):
    given = {
        "camera_height": ("0.52", 0.52),
        "max_range": ("10", 10),
        "steady": ("False", False),
        "frame_id": ("1e3", "1e3"),
        "rotation": ("180", "180"),
        "cloud.stride": ("4", 4),
        "cameras": ("[front, rear]", ["front", "rear"]),
        "rear.camera_height": ("0.3", 0.3),
    }
    robot = launch("depth", *(f"{name}:={text}" for name, (text, _) in given.items()))
    assert values(robot, given) == {name: value for name, (_, value) in given.items()}


def test_the_nav2_file_works_in_a_namespace(launch):
    robot = launch("depth", f"params_file:={ROOT / 'config/nav2_costmap.yaml'}")
    assert values(robot, ["cloud.clearing"]) == {"cloud.clearing": True}


def test_a_wrong_argument_ends_the_launch_with_its_cause(launch):
    robot = launch("depth", "camera_height:=0,52")
    assert robot.process.wait(60) == 1 and "camera_height: Input should" in robot.log.read_text()


@pytest.mark.parametrize(
    ("file", "arguments", "expected"),
    [
        ("webcam", [], ["usb_cam_node_exe"]),
        ("nvblox", [], ["nvblox_node", "camera_0/depth/image:=md2e/depth/image_raw"]),
        ("rtabmap", [], ["rgbd_odometry", "rtabmap_slam/rtabmap", "rgb/image:=md2e/color/image"]),
        ("depth", ["rviz:=true", "fixed_frame:=odom"], ["depth.rviz -f odom"]),
    ],
)
def test_consumers_start_beside_the_node(launch, file, arguments, expected):
    robot = launch(file, "depth_scale:=2", *arguments)
    assert values(robot, ["depth_scale"]) == {"depth_scale": 2}
    started = robot.log.with_name("started").read_text()
    assert [word for word in expected if word not in started] == []
