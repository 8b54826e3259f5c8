"""The real node fed at camera rate from another process: delay from stamp to cloud, and a soak."""

import argparse
import itertools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from md2e_core import DepthEstimator
from md2e_core.backends.self_check import check_picture
from md2e_core.evaluation.tables import table
from md2e_core.messages.images import stamp_seconds
from md2e_core.messages.outputs import Fields, cloud_fields, image_fields
from md2e_ros.conversion import to_message
from md2e_ros.demo import stay_on_this_machine

PROFILE = Path(__file__).parents[1] / "config/fastdds_large_images.xml"
VGA = (480, 640)
ENCODERS: dict[str, Callable[[np.ndarray], Fields]] = {
    "rgb8": lambda rgb: image_fields(rgb, "rgb8"),
    "bgr8": lambda rgb: image_fields(rgb[..., ::-1], "bgr8"),
    "yuyv": lambda rgb: image_fields(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUY2), "yuyv"),
    "mono16": lambda rgb: image_fields(rgb[..., 1].astype(np.uint16) << 4, "mono16"),
    "bayer": lambda rgb: image_fields(rgb[..., 1], "bayer_rggb8"),
    "jpeg": lambda rgb: {"format": "jpeg", "data": cv2.imencode(".jpg", rgb[..., ::-1])[1].ravel()},
}


class Rig:
    def __init__(self, node: Any, process: psutil.Popen) -> None:
        self.node, self.process = node, process
        self.delays: list[float] = []
        self.publishers: dict[str, Any] = {}
        node.create_subscription(
            PointCloud2,
            "md2e/points",
            lambda m: self.delays.append(time.time() - stamp_seconds(m)),
            5,
        )

    def publish(self, topic: str, message: Any) -> None:
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(type(message), topic, 5)
        self.publishers[topic].publish(message)

    def feed(
        self, frames: Iterator[dict[str, Any]], rate: float, seconds: float
    ) -> tuple[float, float, float]:
        """Publish each item's messages by topic. Returns clouds a second, and two delays in ms."""
        self.delays, start = [], time.monotonic()
        for tick, messages in zip(range(round(rate * seconds)), frames, strict=False):
            time.sleep(max(0, start + tick / rate - time.monotonic()))
            stamp = self.node.get_clock().now().to_msg()
            for topic, message in messages.items():
                message.header.stamp = stamp
                self.publish(topic, message)
        time.sleep(max(0, start + seconds - time.monotonic()))
        if self.process.poll() is not None:
            sys.exit("the node has died")
        median, p95 = 1000 * np.percentile(self.delays or [np.nan], (50, 95))
        return len(self.delays) / seconds, median, p95

    def warm_up(self, messages: dict[str, Any]) -> None:
        while self.feed(itertools.repeat(messages), 4, 1)[0] < 3:
            pass


@contextmanager
def running(*parameters: str) -> Iterator[Rig]:
    namespace = f"/bench{time.monotonic_ns()}"
    options = [word for parameter in parameters for word in ("-p", parameter)]
    process = psutil.Popen(
        [
            sys.executable,
            "-m",
            "md2e_ros.depth_node",
            "--ros-args",
            "-r",
            f"__ns:={namespace}",
            *options,
        ],
        stderr=subprocess.DEVNULL,
    )
    node, executor = rclpy.create_node("rig", namespace=namespace), SingleThreadedExecutor()
    rig = Rig(node, process)
    executor.add_node(node)
    (spinning := threading.Thread(target=executor.spin)).start()
    try:
        yield rig
    finally:
        process.terminate()
        process.wait()
        executor.shutdown()
        spinning.join()
        node.destroy_node()


def picture(shape: tuple[int, int], encoding: str = "rgb8", **changes: object) -> dict[str, Any]:
    topic, kind = (
        ("image/compressed", "CompressedImage") if encoding == "jpeg" else ("image", "Image")
    )
    return {
        topic: to_message(
            kind, Header(frame_id="optical"), ENCODERS[encoding](check_picture(shape)) | changes
        )
    }


def overhead(turns: int = 12, rate: int = 10) -> None:
    """The estimator and the node in turns and at one pace, since a machine's speed drifts."""
    estimator, rgb, messages, pairs = DepthEstimator(), check_picture(VGA), picture(VGA), []
    with running() as rig:
        rig.warm_up(messages)
        for _turn in range(turns):
            times = []
            for _frame in range(rate):
                start = time.perf_counter()
                _ = estimator(rgb).depth
                times.append(time.perf_counter() - start)
                time.sleep(max(0, 1 / rate - times[-1]))
            pairs.append(
                (1000 * np.median(times), rig.feed(itertools.repeat(messages), rate, 1)[1])
            )
    alone, node = np.median(pairs, axis=0)
    print(f"estimator {alone:.1f} ms, stamp to cloud {node:.1f} ms")
    print(f"the node adds {np.median(np.diff(pairs)):.1f} ms")


def latency(seconds: float) -> None:
    frame = DepthEstimator()(check_picture(VGA))
    landmarks = to_message(
        "PointCloud2",
        Header(frame_id="optical"),
        cloud_fields(frame.camera.unproject(frame.depth, 70), True),
    )
    cases: dict[tuple[str, ...], list[tuple[str, dict[str, Any], float]]] = {
        (): [
            *(
                (f"640x480 {encoding}", picture(VGA, encoding), 10)
                for encoding in ENCODERS
                if encoding != "jpeg"
            ),
            *(
                (f"{w}x{h} rgb8", picture((h, w)), rate)
                for w, h, rate in (
                    (320, 240, 10),
                    (1920, 1080, 10),
                    (3840, 2160, 3),
                    (640, 480, 30),
                )
            ),
        ],
        ("image_transport:=compressed",): [
            (f"{w}x{h} jpeg", picture((h, w), "jpeg"), 10) for w, h in ((640, 480), (1920, 1080))
        ],
        ("anchor.points:=true", "camera_height:=1.5"): [
            ("640x480, anchors", {"anchor_points": landmarks} | picture(VGA), 10)
        ],
        ("setting:=fast",): [("640x480, fast", picture(VGA), 30)],
    }
    rows = []
    for parameters, feeds in cases.items():
        with running(*parameters) as rig:
            for name, messages, rate in feeds:
                rig.warm_up(messages)
                rows.append([name, rate, *rig.feed(itertools.repeat(messages), rate, seconds)])
    print(table(["Input", "Camera, Hz", "Clouds, Hz", "Median delay, ms", "95th percentile"], rows))


def soak(minutes: int) -> None:
    """Each minute the camera restarts at another size, and one frame in a hundred is broken."""
    rng, rows = np.random.default_rng(0), []
    with running() as rig:
        for minute, shape in zip(
            range(1, minutes + 1), itertools.cycle([VGA, (720, 1280), (640, 480)]), strict=False
        ):
            while rig.publishers:
                rig.node.destroy_publisher(rig.publishers.popitem()[1])
            whole, broken = (
                picture(shape),
                [picture(shape, step=7), picture(shape, data=np.zeros(99, np.uint8))],
            )
            rig.warm_up(whole)
            frames = (broken[n % 2] if rng.random() < 0.01 else whole for n in itertools.count())
            rows.append(
                [
                    minute,
                    f"{shape[1]}x{shape[0]}",
                    *rig.feed(frames, 30, 60),
                    rig.process.memory_info().rss / 1e6,
                ]
            )
            print(*rows[-1], file=sys.stderr)
    print(
        table(
            ["Minute", "Size", "Clouds, Hz", "Median delay, ms", "95th percentile", "Memory, MB"],
            rows,
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MINUTES")
    parser.add_argument("--overhead", action="store_true", help="against the estimator alone")
    parser.add_argument("--seconds", type=float, default=5, help="of each latency case")
    parser.add_argument(
        "--default-dds", action="store_true", help="leave out the profile for large images"
    )
    arguments = parser.parse_args()
    stay_on_this_machine()
    if not arguments.default_dds:
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
    rclpy.init()
    if arguments.soak:
        soak(arguments.soak)
    elif arguments.overhead:
        overhead()
    else:
        latency(arguments.seconds)


if __name__ == "__main__":
    main()
