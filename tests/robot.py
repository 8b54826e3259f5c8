"""The rest of a robot: a camera and listeners in this process, and the real node in another."""

import itertools
import signal
import subprocess
import sys
import time
from collections import defaultdict

import rclpy
import sensor_msgs.msg
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from std_msgs.msg import Header

from md2e_core.messages.outputs import TOPICS
from md2e_ros.conversion import to_message

PATIENCE = 120
_numbers = itertools.count()


class Robot:
    def __init__(self, log, *arguments, command=None):
        self.namespace, self.log = f"/robot{next(_numbers)}", log
        node = ["-m", "md2e_ros.depth_node", "--ros-args", "-r", f"__ns:={self.namespace}"]
        command = [sys.executable, *(command(self.namespace) if command else node)]
        with log.open("w") as file:
            self.process = subprocess.Popen([*command, *arguments], stdout=file, stderr=file)
        self.node = rclpy.create_node("rest", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.heard, self.statuses, self.publishers = defaultdict(dict), {}, {}
        self.said = set()  # Every status message so far.
        self.seconds = itertools.count(100, 10)  # Far apart, so that each frame stands alone.
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _on_diagnostics(self, report):
        self.statuses |= {
            s.name.rpartition(" ")[2]: s
            for s in report.status
            if s.name.startswith(self.namespace[1:] + "/")
        }
        self.said |= {status.message for status in self.statuses.values()}

    def listen(self, *topics, camera=""):
        for topic in topics:
            heard = self.heard[camera + topic]
            kind = getattr(sensor_msgs.msg, TOPICS[topic][0])
            self.node.create_subscription(
                kind,
                f"md2e/{camera}{topic}",
                lambda m, h=heard: h.update({m.header.stamp.sec: m}),
                10,
            )
        return self

    def send(self, topic, message, qos=10):
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(type(message), topic, qos)
        self.publishers[topic].publish(message)

    def until(self, done, act=lambda: None, period=0.25, slowing=1):
        deadline = time.monotonic() + PATIENCE
        while not (result := done()):
            assert time.monotonic() < deadline and self.process.poll() is None, (
                f"{self.statuses}\n{self.log.read_text()}"
            )
            act()
            pause, period = time.monotonic() + period, period * slowing
            while time.monotonic() < pause and not done():
                self.executor.spin_once(timeout_sec=min(period, 0.02))
        return result

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def picture(self, fields, second=None, frame_id="optical", kind="Image"):
        stamp = Time(sec=next(self.seconds) if second is None else second, nanosec=7)
        return to_message(kind, Header(stamp=stamp, frame_id=frame_id), fields)

    def show(self, fields, topic="image", also=None, qos=10, **options):
        """Send a picture until every topic has answered one copy, and return those answers."""
        for heard in self.heard.values():
            heard.clear()
        sent = set()

        def act():
            message = self.picture(fields, **options)
            sent.add(message.header.stamp.sec)
            for name, other in (also or {}).items():
                other.header.stamp = message.header.stamp
                self.send(name, other)
            self.send(topic, message, qos)

        # Ever slower, or on busy cores two cameras may each drop what the other takes.
        second = max(self.until(lambda: sent.intersection(*self.heard.values()), act, slowing=1.1))
        return {topic: heard[second] for topic, heard in self.heard.items()}

    def diagnosed(self, text="", act=lambda: None, camera="camera", **values):
        """Wait for a new status with this text and these values, and return all its values."""

        def matches():
            status = self.statuses.get(camera)
            found = {pair.key: pair.value for pair in status.values} if status else {}
            return status and text in status.message and values.items() <= found.items() and found

        self.statuses.clear()
        return self.until(matches, act)

    def call(self, kind, name, **request):
        client = self.node.create_client(kind, f"md2e/{name}")
        self.until(client.service_is_ready)
        futures = []  # A reply is lost if the node has not yet found the client, so ask again.
        self.until(
            lambda: any(f.done() for f in futures),
            lambda: futures.append(client.call_async(kind.Request(**request))),
            8,
        )
        return next(future.result() for future in futures if future.done())

    def set(self, name, value):
        return self.call(
            SetParameters,
            "set_parameters",
            parameters=[Parameter(name, value=value).to_parameter_msg()],
        ).results[0]

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        try:
            return self.process.wait(20)
        finally:
            self.process.kill()
