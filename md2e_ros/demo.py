"""`make demo`: the node and a sample camera as processes of their own, and what comes out."""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from md2e_core.cli import guarded
from md2e_core.messages.camera_info import decode_camera
from md2e_core.messages.images import decode_depth, decode_image
from md2e_core.outputs.clouds import write_ply
from md2e_core.picture.files import write_picture
from md2e_core.picture.preview import preview
from md2e_core.system.results import Results
from md2e_ros.sample_camera import motorcycle

NAMESPACE = f"/md2e_demo_{os.getpid()}"
TOPICS = {
    "color/image": Image,
    "depth/image": Image,
    "depth/camera_info": CameraInfo,
    "points": PointCloud2,
}
FILES = ("depth.png", "cloud.ply")
PATIENCE = 1800  # Seconds. A first TensorRT build on a Jetson takes many minutes.


def stay_on_this_machine() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":  # Later releases warn about this one.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def _listen(processes: list[subprocess.Popen[bytes]]) -> dict[str, Any]:
    rclpy.init()
    node, arrived = rclpy.create_node("viewer", namespace=NAMESPACE), dict[str, Any]()
    for topic, kind in TOPICS.items():
        node.create_subscription(kind, f"md2e/{topic}", partial(arrived.__setitem__, topic), 1)
    deadline = time.monotonic() + PATIENCE
    while len(arrived) < len(TOPICS):
        if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
            sys.exit("no depth arrived; the lines above say why")
        rclpy.spin_once(node, timeout_sec=0.2)
    node.destroy_node()
    rclpy.shutdown()
    return arrived


def _save(arrived: dict[str, Any], output: Path) -> None:
    depth = decode_depth(arrived["depth/image"])
    cloud = np.frombuffer(arrived["points"].data, np.float32).reshape(-1, 4)
    coloured = preview(depth)
    photograph = np.full_like(coloured, 255)
    photograph[: len(depth)] = decode_image(arrived["color/image"])
    with Results(output).replacing(FILES) as new:
        write_picture(new / "depth.png", np.hstack([photograph, coloured]))
        write_ply(new / "cloud.ply", cloud)
    _, truth, lens = motorcycle()
    camera = decode_camera(arrived["depth/camera_info"], lens.width, lens.height)
    assert camera is not None
    print(f"median depth   {np.nanmedian(depth):.2f} m (truth {np.nanmedian(truth):.2f} m)")
    print(f"AbsRel         {np.nanmean(np.abs(depth / truth - 1)):.3f}, with no alignment")
    print(
        f"field of view  {camera.horizontal_fov:.0f} degrees, estimated (truth "
        f"{lens.horizontal_fov:.0f})"
    )
    print(f"saved {output / 'depth.png'}, and {len(cloud)} points in {output / 'cloud.ply'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("demo_output"))
    output = parser.parse_args().output
    Results(output).check(FILES)
    stay_on_this_machine()
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"md2e_ros.{module}", "--ros-args", "-r", f"__ns:={NAMESPACE}"]
        )
        for module in ("depth_node", "sample_camera")
    ]
    try:
        arrived = _listen(processes)
    finally:
        for process in processes:
            process.terminate()
            process.wait()
    _save(arrived, output)


if __name__ == "__main__":
    sys.exit(guarded(main))
