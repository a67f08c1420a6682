"""Taking clouds in: a subscription that matches its publishers, and a worker that always takes the newest."""

import threading
import time
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

RELIABILITIES = {"auto": None, "reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}


class MatchingSubscription:
    """A reliable reader gets nothing from a best-effort driver, and a best-effort one loses large clouds."""

    def __init__(self, node: Node, topic: str, reliability: str, callback: Callable[[PointCloud2], None]) -> None:
        self._node, self._topic, self._fixed, self._callback = node, topic, RELIABILITIES[reliability], callback
        self._subscribe(self._fixed or ReliabilityPolicy.RELIABLE)
        self.topic = self._subscription.topic_name

    def match_publishers(self) -> None:
        offered = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self.topic)}
        wanted = (
            ReliabilityPolicy.BEST_EFFORT if ReliabilityPolicy.BEST_EFFORT in offered else ReliabilityPolicy.RELIABLE
        )
        if offered and self._fixed is None and wanted != self._subscription.qos_profile.reliability:
            self.close()
            self._subscribe(wanted)
            self._node.get_logger().info(f"Reading {self.topic} as {wanted.name.lower()}, to match its publisher")

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        profile = QoSProfile(depth=5, reliability=reliability)
        self._subscription = self._node.create_subscription(PointCloud2, self._topic, self._callback, profile)


class NewestWorker:
    """Handles clouds on its own thread. One that is still waiting when the next arrives is skipped."""

    def __init__(self, handle: Callable[[PointCloud2, float], None]) -> None:
        self._handle, self._changed = handle, threading.Condition()
        self._waiting: tuple[PointCloud2, float] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="perceiver")
        self._thread.start()

    def offer(self, cloud: PointCloud2) -> bool:
        """Returns whether it took the place of another."""
        with self._changed:
            skipped, self._waiting = self._waiting is not None, (cloud, time.monotonic())
            self._changed.notify()
        return skipped

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                job, self._waiting = self._waiting, None
            if job is None:
                return
            self._handle(*job)
