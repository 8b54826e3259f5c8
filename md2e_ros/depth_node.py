"""The lifecycle node `md2e`, and the executable `depth_node`."""

import logging
import signal
import sys
from typing import Any

import rclpy
import rclpy.logging
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from md2e_core import DepthEstimator, Md2eError
from md2e_core.estimator import ModelSettings
from md2e_core.system.memory import return_free_memory
from md2e_ros.camera_channel import CameraChannel
from md2e_ros.dds_profile import large_images
from md2e_ros.health import WARN, status_name
from md2e_ros.parameters import Parameters
from md2e_ros.settings import AnchorSettings, InputSettings, StartSettings
from md2e_ros.surroundings import Surroundings

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
FOLLOW_PERIOD, DIAGNOSTICS_PERIOD = 0.2, 1.0


class _ToRosLog(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self.logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows one severity for each line of source.
        if record.levelno < logging.WARNING:
            self.logger.info(record.getMessage())
        else:
            self.logger.warning(record.getMessage())


class DepthNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("md2e", **options)
        self.settings = Parameters(self)
        self.channels: list[CameraChannel] = []
        self._surroundings: Surroundings | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may never start.
        self.create_timer(FOLLOW_PERIOD, self._follow_publishers, clock=steady)
        self.create_timer(DIAGNOSTICS_PERIOD, self._diagnose, clock=steady)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            estimator = DepthEstimator(**self.settings[ModelSettings].model_dump())
            self._surroundings = Surroundings(self, self.settings[AnchorSettings])
            for name in self._camera_names():
                self.channels.append(
                    CameraChannel(self, name, self.settings, estimator, self._surroundings)
                )
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(str(error))
            self.release()
            return FAILURE
        self.settings.configured = True
        return SUCCESS

    def _camera_names(self) -> list[str]:
        return list(dict.fromkeys(self.settings[InputSettings].cameras or ("",)))

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._set_active(True)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._set_active(False)

    def _set_active(self, active: bool) -> TransitionCallbackReturn:
        for channel in self.channels:
            channel.active = active
        return SUCCESS

    def release(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        while self.channels:
            self.channels.pop().close()
        if self._surroundings:
            self._surroundings.close()
        self._surroundings, self.settings.configured = None, False
        return_free_memory()
        return SUCCESS

    on_cleanup = on_shutdown = on_error = release

    def _follow_publishers(self) -> None:
        for owner in (*self.channels, self._surroundings):
            for subscription in owner.subscriptions if owner else ():
                subscription.follow()

    def _diagnose(self) -> None:
        statuses = [channel.status() for channel in self.channels] or [
            DiagnosticStatus(name=status_name(self, name), level=WARN, message="unconfigured")
            for name in self._camera_names()
        ]
        report = DiagnosticArray(status=statuses)
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def _spin(node: DepthNode, stops: list[int]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stops:
        try:
            executor.spin_once(timeout_sec=0.2)
        except rclpy_implementation.RCLError as error:  # Such as a transition that is not allowed.
            node.get_logger().error(str(error))


def main() -> int:
    # A flag, where rclpy's own handlers would pull the context from under the worker threads.
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stops.append(received))
    logging.getLogger("md2e").addHandler(handler := _ToRosLog(rclpy.logging.get_logger("md2e")))
    logging.getLogger("md2e").setLevel(logging.INFO)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        with large_images():
            node = DepthNode()
    except (Md2eError, rclpy_implementation.RCLError) as error:
        print(f"md2e: {error}", file=sys.stderr)
        return 1
    handler.logger = node.get_logger()
    try:
        if node.settings[StartSettings].autostart:
            if node.trigger_configure() != SUCCESS:
                return 1
            node.trigger_activate()
        _spin(node, stops)
    finally:
        node.release()
        node.destroy_node()
        rclpy.shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main())
