"""Four cameras of four aspect ratios and a large lidar, through lifecycle cycles and faults.

It shows the node's memory, and counts each status that reports no error though no fresh depth came.
"""

import argparse
import itertools
import math
import sys
import time
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from node import Rig, picture, running
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from md2e_core.evaluation.tables import table
from md2e_core.messages.outputs import cloud_fields
from md2e_ros.conversion import to_message
from md2e_ros.demo import stay_on_this_machine

SHAPES = {"front": (240, 320), "wide": (180, 320), "tall": (320, 240), "square": (256, 256)}
FAULTS, FAULTY_SECONDS = ("frozen", "black", "broken", "silent"), range(10, 18)
LIDAR_POINTS, LIDAR_EVERY = 2_000_000, 3  # Seconds.
CYCLE_AT = (30, 45)  # Seconds of each minute.
FRESH_FOR = 1.25  # Seconds: one, and the time that a status takes to come.


class Soak:
    def __init__(self, rig: Rig, rate: int) -> None:
        self.rig, self.rate, self.counts = rig, rate, Counter[str]()
        self.last_depth = dict.fromkeys(SHAPES, -math.inf)
        self.images = {camera: picture(shape)["image"] for camera, shape in SHAPES.items()}
        points = np.random.default_rng(0).uniform(0.5, 5, (1, LIDAR_POINTS, 4)).astype(np.float32)
        self.lidar: Any = to_message(
            "PointCloud2", Header(frame_id="optical"), cloud_fields(points, True)
        )
        self.transitions = rig.node.create_client(ChangeState, "md2e/change_state")
        rig.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)
        for camera in SHAPES:
            topic = f"md2e/{camera}/depth/image"
            rig.node.create_subscription(Image, topic, partial(self._on_depth, camera), 5)

    def _on_depth(self, camera: str, image: Image) -> None:
        if np.isfinite(np.frombuffer(image.data, np.float32)).any():
            self.counts["depths"] += 1
            self.last_depth[camera] = time.monotonic()

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            stale = time.monotonic() - self.last_depth[status.name.split()[-1]] > FRESH_FOR
            # The lidar's warnings would hide a wrong OK, so here a warning counts as one.
            off = "inactive" in status.message or "unconfigured" in status.message
            ok = status.level != DiagnosticStatus.ERROR and not off
            self.counts.update(ok=ok, stale=stale, wrong=ok and stale)
            if ok and stale:
                print(status.name, "says:", status.message, file=sys.stderr)

    def _cycle(self) -> None:
        for label in ("deactivate", "cleanup", "configure", "activate"):
            request = ChangeState.Request(transition=Transition(label=label))
            if not self.transitions.call(request).success:
                sys.exit(f"{label} failed")
        self.counts["cycles"] += 1

    def _send(self, camera: str, fault: str | None) -> None:
        image: Any = self.images[camera]
        if fault in ("black", "broken"):
            length = len(image.data) if fault == "black" else 99
            image = picture(SHAPES[camera], data=np.zeros(length, np.uint8))["image"]
        if fault != "frozen":
            image.header.stamp = self.rig.node.get_clock().now().to_msg()
        if fault != "silent":
            self.rig.publish(f"{camera}/image", image)

    def minute(self, faulty: str, fault: str) -> list[object]:
        self.counts.clear()
        memory = []
        for second, tick in itertools.product(range(60), range(self.rate)):
            due = time.monotonic() + 1 / self.rate
            if not tick and second in CYCLE_AT:
                self._cycle()
            if not tick and second % LIDAR_EVERY == 0:
                self.lidar.header.stamp = self.rig.node.get_clock().now().to_msg()
                self.rig.publish("anchor_points", self.lidar)
            for camera in SHAPES:
                self._send(camera, fault if camera == faulty and second in FAULTY_SECONDS else None)
            memory.append(self.rig.process.memory_info().rss / 1e6)
            time.sleep(max(0, due - time.monotonic()))
        counts = (self.counts[key] for key in ("cycles", "depths", "ok", "stale", "wrong"))
        return [f"{faulty} {fault}", *counts, round(np.median(memory)), round(max(memory))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=15)
    parser.add_argument("--rate", type=int, default=2, help="of each camera, in Hz")
    arguments = parser.parse_args()
    stay_on_this_machine()
    rclpy.init()
    rows, cameras = [], list(SHAPES)
    named = f"cameras:=[{','.join(cameras)}]"
    with running(named, "anchor.points:=true", "setting:=fast", "threads:=1") as rig:
        soak = Soak(rig, arguments.rate)
        for minute in range(arguments.minutes):
            faulty, fault = cameras[(minute + minute // 4) % 4], FAULTS[minute % 4]
            rows.append([minute + 1, *soak.minute(faulty, fault)])
            print(*rows[-1], file=sys.stderr)
    statuses = ["No error", "No fresh depth", "Both"]
    print(table(["Minute", "Fault", "Cycles", "Depths", *statuses, "Median MB", "Peak MB"], rows))


if __name__ == "__main__":
    main()
