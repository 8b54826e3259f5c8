import numpy as np
import pytest
from builtin_interfaces.msg import Time
from recordings import OPTICAL, link
from sensor_msgs.msg import LaserScan, Range
from std_msgs.msg import Header

from md2e_core.bag.tf_tree import TfTree
from md2e_core.messages.outputs import cloud_fields
from md2e_core.messages.ranging import MAX_POINTS, Ranges
from md2e_ros.conversion import to_message

HEADER = Header(stamp=Time(sec=1), frame_id="base")


def around(message, stamp=1.0, *moving):
    tree, ranges = TfTree(), Ranges(["a"])
    tree.add(link(0, "base", "optical", (0, 0, 0.2), OPTICAL), static=True)
    for each in moving:
        tree.add(each, static=False)
    ranges.add("a", message)
    anchors, missing = ranges.around(stamp, "optical", tree, "odom")
    return anchors[0] if anchors else missing["a"].state


def finite(anchor):
    return anchor.points[np.isfinite(anchor.points).all(1)]


def cloud(points):
    return to_message("PointCloud2", HEADER, cloud_fields(np.float32(points)[None], True))


def test_ranging_messages_reach_the_optical_frame():
    ranges = [2.0, 3.0, np.inf, np.nan, 0.0, 9.0]
    scan = LaserScan(
        header=HEADER, angle_increment=np.pi / 2, range_min=0.1, range_max=9.0, ranges=ranges
    )
    for message in (scan, two := cloud([[2, 0, 0], [0, 3, 0]])):
        np.testing.assert_allclose(finite(around(message)), [[0, 0.2, 2], [-3, 0.2, 0]], atol=1e-6)
    cone = around(Range(header=HEADER, field_of_view=0.1, max_range=4.0, range=2.0))
    assert cone.nearest
    np.testing.assert_allclose(cone.points.mean(0), (0, 0.2, 2), atol=0.01)
    assert not around(Range(header=HEADER, max_range=4.0, range=4.0)).points.size
    assert around(two, 2.5).startswith("stale")
    two.width = 99
    assert "fit its data" in around(two)


def test_a_large_cloud_is_thinned_on_arrival():
    assert len(around(cloud(np.ones((500_000, 3)))).points) <= 2 * MAX_POINTS


@pytest.mark.parametrize("stamp", [1.2, 1.3, 1.39])
def test_a_slow_scan_is_moved_with_the_robot_ray_by_ray(stamp):
    """At 1 m/s towards a wall at x = 5, with a sweep of 0.2 s that is stamped at its first ray."""
    times, angles = np.linspace(1, 1.2, 41), np.linspace(-0.5, 0.5, 41)
    scan = LaserScan(
        header=HEADER,
        angle_min=-0.5,
        angle_increment=0.025,
        time_increment=0.005,
        range_max=9.0,
        ranges=((5 - times) / np.cos(angles)).tolist(),
    )
    odometry = [link(n * 10**8, "odom", "base", (n / 10, 0, 0)) for n in range(9, 15)]
    np.testing.assert_allclose(around(scan, stamp, *odometry).points[:, 2], 5 - stamp, atol=1e-4)
    assert around(scan, stamp).age == pytest.approx(stamp - 1.1)
