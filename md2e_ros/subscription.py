"""A subscription whose QoS follows its publishers'."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions


class FollowingSubscription:
    """Reliable while every publisher is, since best effort loses large frames; else best effort.

    With `latched`, it also asks for their last message if all of them keep it.
    The standard `qos_overrides` parameters take precedence.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        depth: int = 1,
        latched: bool = False,
    ) -> None:
        self.topic, self._latched = topic, latched
        self._node, self._kind, self._callback = node, kind, callback
        self._qos = QoSProfile(depth=depth)
        # Creating it writes any overrides into the profile.
        options = QoSOverridingOptions.with_default_policies()
        self._subscription = node.create_subscription(
            kind, topic, callback, self._qos, qos_overriding_options=options
        )
        self._overridden = (
            f"qos_overrides.{topic}.subscription.reliability" in node._parameter_overrides
        )
        self.publishers: list[Any] = []
        self.follow()

    @property
    def best_effort(self) -> bool:
        return bool(self._qos.reliability == ReliabilityPolicy.BEST_EFFORT)

    def follow(self) -> None:
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [info.qos_profile for info in self.publishers]
        reliability, durability = self._qos.reliability, DurabilityPolicy.VOLATILE
        if not self._overridden:
            lossy = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
            reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        kept = DurabilityPolicy.TRANSIENT_LOCAL
        if self._latched and all(offer.durability == kept for offer in offers):
            durability = kept
        if offers and (reliability, durability) != (self._qos.reliability, self._qos.durability):
            self._qos.reliability, self._qos.durability = reliability, durability
            self.close()
            self._subscription = self._node.create_subscription(
                self._kind, self.topic, self._callback, self._qos
            )

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
