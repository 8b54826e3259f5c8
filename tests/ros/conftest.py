import pytest
import rclpy
from robot import Robot


@pytest.fixture(scope="module", autouse=True)
def ros(estimator):
    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture
def start(tmp_path):
    robots = []

    def start(*parameters, arguments=()):
        robots.append(
            Robot(
                tmp_path / f"{len(robots)}.log",
                *arguments,
                *(w for p in parameters for w in ("-p", p)),
            )
        )
        return robots[-1]

    yield start
    for robot in robots:
        robot.stop()
        robot.node.destroy_node()
