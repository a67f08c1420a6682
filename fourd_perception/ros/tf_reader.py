"""Reading /tf and /tf_static in batches, so that a busy robot does not wake the executor hundreds of times a second."""

import contextlib
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..io.bag.reader import TF
from ..io.tf_message import Transform, read_transforms
from .subscription import message_class

DEPTH = 1000  # messages that may wait between two batches


class _NeverExecuted(ReentrantCallbackGroup):
    """An executor does not wait on the subscriptions in this group."""

    def can_execute(self, entity: Any) -> bool:
        return False


class TfReader:
    """Calls `deliver` with each message's transforms, and whether they are static, but only during `drain`."""

    def __init__(self, node: Node, deliver: Callable[[list[Transform], bool], None]) -> None:
        self._node, self._deliver, self._group = node, deliver, _NeverExecuted()
        self._subscriptions = {
            True: self._subscribe("/tf_static", DurabilityPolicy.TRANSIENT_LOCAL),
            False: self._subscribe("/tf", DurabilityPolicy.VOLATILE),
        }

    def drain(self) -> None:
        """Deliver what has arrived since the last call."""
        for static, subscription in self._subscriptions.items():
            for _ in range(DEPTH):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken is None:
                    break
                with contextlib.suppress(ValueError):  # It is damaged.
                    self._deliver(read_transforms(taken[0]), static)

    def close(self) -> None:
        """Unsubscribe. A later `drain` does nothing."""
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        self._subscriptions = {}

    def _subscribe(self, topic: str, durability: DurabilityPolicy) -> Any:
        profile = QoSProfile(depth=DEPTH, durability=durability)
        return self._node.create_subscription(
            message_class(TF), topic, lambda _: None, profile, callback_group=self._group, raw=True
        )
