"""The real node fed at camera rate from another process: rate and delay, and a soak.

The camera and the listeners have the middleware's default settings.
"""

import argparse
import itertools
import os
import struct
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import psutil
import rclpy
import sensor_msgs.msg
from clips import read_clip
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header

from md2e_core import DepthEstimator
from md2e_core.backends.self_check import check_picture
from md2e_core.cli.benchmark import MOUNT, panning
from md2e_core.evaluation.tables import table
from md2e_core.messages.outputs import TOPICS, Fields, cloud_fields, image_fields
from md2e_core.picture.resize import Shape, resize_image
from md2e_ros.conversion import to_message
from md2e_ros.demo import stay_on_this_machine

VGA = (480, 640)
RGBD = ("depth/image", "color/image", "points")
ONE_OLD_CORE = (
    "env",
    "ONEDNN_MAX_CPU_ISA=AVX2",
    "taskset",
    "-c",
    str(max(os.sched_getaffinity(0))),
)
Messages = dict[str, Any]  # One frame's, by topic.
ENCODERS: dict[str, Callable[[np.ndarray], Fields]] = {
    "rgb8": lambda rgb: image_fields(rgb, "rgb8"),
    "bgr8": lambda rgb: image_fields(rgb[..., ::-1], "bgr8"),
    "yuyv": lambda rgb: image_fields(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUY2), "yuyv"),
    "mono16": lambda rgb: image_fields(rgb[..., 1].astype(np.uint16) << 4, "mono16"),
    "bayer": lambda rgb: image_fields(rgb[..., 1], "bayer_rggb8"),
    "jpeg": lambda rgb: {"format": "jpeg", "data": cv2.imencode(".jpg", rgb[..., ::-1])[1].ravel()},
}


class Case(NamedTuple):
    name: str
    shape: Shape = VGA
    rate: float = 30
    encoding: str = "rgb8"
    best_effort: bool = False
    topics: tuple[str, ...] = RGBD
    parameters: tuple[str, ...] = ()
    prefix: tuple[str, ...] = ()  # Of the node's command.


CASES = [
    Case("VGA, best effort", best_effort=True),
    Case("VGA, reliable"),
    Case("VGA, fast", parameters=("setting:=fast",)),
    Case("VGA, scan and obstacles", topics=("scan", "obstacles")),
    Case("VGA, landmarks and floor", parameters=("anchor.points:=true", "camera_height:=1.5")),
    *(Case(f"VGA, {name}", encoding=name) for name in ("bgr8", "yuyv", "mono16", "bayer")),
    Case("VGA, jpeg", encoding="jpeg", parameters=("image_transport:=compressed",)),
    Case("320x240", (240, 320)),
    Case("1080p", (1080, 1920), 15),
    Case("4K", (2160, 3840), 3),
    Case("VGA, large", parameters=("model:=large",)),
    Case(
        "VGA, fast, one core with AVX2",
        topics=("depth/image",),
        parameters=("setting:=fast",),
        prefix=ONE_OLD_CORE,
    ),
]


class Rig:
    """A frame counts once it has come on every one of `topics`."""

    def __init__(self, node: Any, process: psutil.Popen, topics: Sequence[str]) -> None:
        self.node, self.process, self.best_effort = node, process, False
        self.delays: list[float] = []
        self.publishers: dict[str, Any] = {}
        self._missing = Counter[tuple[int, int]]()
        self._topics = len(topics)
        for topic in topics:
            kind = getattr(sensor_msgs.msg, TOPICS[topic][0])
            # Raw, so that the rig takes little of the node's CPU.
            node.create_subscription(kind, f"md2e/{topic}", self._heard, 5, raw=True)

    def _heard(self, message: bytes) -> None:
        stamp = seconds, nanoseconds = struct.unpack_from("<iI", message, 4)  # After CDR's header.
        self._missing[stamp] = self._missing.get(stamp, self._topics) - 1
        if not self._missing[stamp]:
            self.delays.append(time.time() - seconds - nanoseconds / 1e9)

    def publish(self, topic: str, message: Any) -> None:
        if topic not in self.publishers:
            qos = qos_profile_sensor_data if self.best_effort else 5
            self.publishers[topic] = self.node.create_publisher(type(message), topic, qos)
        self.publishers[topic].publish(message)

    def feed(
        self, frames: Iterable[Messages], rate: float, seconds: float
    ) -> tuple[float, float, float]:
        """Returns frames a second, and the median and 95th percentile of delay in ms."""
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

    def warm_up(self, frames: Iterator[Messages]) -> None:
        while not self.feed(frames, 3, 1)[0]:
            pass
        self.feed(frames, 3, 1)


@contextmanager
def running(
    *parameters: str, topics: Sequence[str] = RGBD, prefix: Sequence[str] = ()
) -> Iterator[Rig]:
    namespace = f"/bench{time.monotonic_ns()}"
    options = [word for parameter in parameters for word in ("-p", parameter)]
    command = [sys.executable, "-m", "md2e_ros.depth_node", "--ros-args"]
    process = psutil.Popen(
        [*prefix, *command, "-r", f"__ns:={namespace}", *options], stderr=subprocess.DEVNULL
    )
    node, executor = rclpy.create_node("rig", namespace=namespace), SingleThreadedExecutor()
    rig = Rig(node, process, topics)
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


def _messages(rgb: np.ndarray, encoding: str = "rgb8", **changes: object) -> Messages:
    topic, kind = (
        ("image/compressed", "CompressedImage") if encoding == "jpeg" else ("image", "Image")
    )
    return {topic: to_message(kind, Header(frame_id="optical"), ENCODERS[encoding](rgb) | changes)}


def picture(shape: Shape, **changes: Any) -> Messages:
    return _messages(check_picture(shape), **changes)


def _video(case: Case, clip: Sequence[np.ndarray]) -> Iterator[Messages]:
    """Endless, and as quick a motion at any rate. VGA cases play the `clip` to and fro."""
    pictures = [*clip, *clip[-2:0:-1]] if clip and case.shape == VGA else panning(case.shape)
    pictures, also = pictures[:: round(30 / case.rate)], {}
    if "anchor.points:=true" in case.parameters:
        frame = DepthEstimator()(pictures[0])
        points = cloud_fields(frame.camera.unproject(frame.depth, 70), True)
        also["anchor_points"] = to_message("PointCloud2", Header(frame_id="optical"), points)
    return itertools.cycle([also | _messages(rgb, case.encoding) for rgb in pictures])


def _mount(rig: Rig) -> None:
    from tf2_ros import StaticTransformBroadcaster

    link = TransformStamped(header=Header(frame_id="base_footprint"), child_frame_id="optical")
    link.transform.translation.z = float(MOUNT[2, 3])
    link.transform.rotation = Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5)
    StaticTransformBroadcaster(rig.node).sendTransform(link)


def latency(cases: Sequence[Case], clip: Sequence[np.ndarray], seconds: float) -> None:
    rows = []
    for case in cases:
        if "scan" in case.topics and not find_spec("tf2_ros"):
            print(f"left out, as it needs tf2_ros: {case.name}")
            continue
        with running(*case.parameters, topics=case.topics, prefix=case.prefix) as rig:
            rig.best_effort, video = case.best_effort, _video(case, clip)
            if "scan" in case.topics:
                _mount(rig)
            rig.warm_up(video)
            rows.append([case.name, case.rate, *rig.feed(video, case.rate, seconds)])
    print(table(["Input", "Camera, Hz", "Out, Hz", "Median delay, ms", "95th percentile"], rows))


def overhead(turns: int = 12, rate: int = 10) -> None:
    """The estimator and a node that infers every frame, in turns: a machine's speed drifts."""
    estimator, rgb, pairs = DepthEstimator(), check_picture(VGA), []
    video = _video(Case("", rate=rate), ())
    with running("network_rate:=0.0", topics=["points"]) as rig:
        rig.warm_up(video)
        for _turn in range(turns):
            times = []
            for _frame in range(rate):
                start = time.perf_counter()
                _ = estimator(rgb).depth
                times.append(time.perf_counter() - start)
                time.sleep(max(0, 1 / rate - times[-1]))
            pairs.append((1000 * np.median(times), rig.feed(video, rate, 1)[1]))
    alone, node = np.median(pairs, axis=0)
    print(f"estimator {alone:.1f} ms, stamp to cloud {node:.1f} ms")
    print(f"the node adds {np.median(np.diff(pairs)):.1f} ms")


def soak(minutes: int) -> None:
    """Each minute the camera restarts at another size, and one frame in a hundred is broken."""
    rng, rows = np.random.default_rng(0), []
    with running() as rig:
        for minute, shape in zip(
            range(1, minutes + 1), itertools.cycle([VGA, (720, 1280), (640, 480)]), strict=False
        ):
            while rig.publishers:
                rig.node.destroy_publisher(rig.publishers.popitem()[1])
            whole = _video(Case("", shape), ())
            broken = [picture(shape, step=7), picture(shape, data=np.zeros(99, np.uint8))]
            rig.warm_up(whole)
            frames = (broken[n % 2] if rng.random() < 0.01 else m for n, m in enumerate(whole))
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
            ["Minute", "Size", "Out, Hz", "Median delay, ms", "95th percentile", "Memory, MB"],
            rows,
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MINUTES")
    parser.add_argument("--overhead", action="store_true", help="against the estimator alone")
    parser.add_argument("--clip", type=Path, help="a 30 Hz video's folder, for the VGA cases")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="in a case's name")
    parser.add_argument("--seconds", type=float, default=8, help="of each case")
    arguments = parser.parse_args()
    stay_on_this_machine()
    rclpy.init()
    if arguments.soak:
        soak(arguments.soak)
    elif arguments.overhead:
        overhead()
    else:
        cases = [case for case in CASES if any(text in case.name for text in arguments.only)]
        clip = read_clip(arguments.clip) if arguments.clip else []
        latency(cases, [resize_image(truth.rgb, VGA) for truth, _ in clip], arguments.seconds)


if __name__ == "__main__":
    main()
