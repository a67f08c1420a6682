"""Starting a node in a process of its own, and timing its answers as a driver and a subscriber would see them."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2

from ...io.messages import Messages, with_points
from ...ros.outputs import make_message
from ..inputs import DRIVER_LAYOUT

ANSWERS = "/fourd_perception/labeled_cloud"
PATIENCE_S = 60
MESSAGES = Messages(make_message)


@contextlib.contextmanager
def running(entry: Callable[[], int], **parameters: object) -> Iterator[subprocess.Popen]:
    """Run a node's entry point with these ROS parameters, until the block ends."""
    code = f"import sys; from {entry.__module__} import {entry.__name__}; sys.exit({entry.__name__}())"
    options = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    with subprocess.Popen([sys.executable, "-c", code, "--ros-args", "--log-level", "error", *options]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


class Client:
    """Publishes clouds on `/points`, and counts the labelled clouds that come back."""

    def __init__(self) -> None:
        self.node = Node("fourd_bench")
        self.publisher = self.node.create_publisher(PointCloud2, "/points", 5)
        self.node.create_subscription(PointCloud2, ANSWERS, self._count, 5, raw=True)
        self._answers = 0

    def until(self, condition: Callable[[], object], seconds: float = PATIENCE_S) -> bool:
        """Spin until the condition holds or the time is up. Returns whether it holds."""
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self.node, timeout_sec=0.01)
        return bool(condition())

    def pause(self, seconds: float) -> None:
        """Spin for this long."""
        self.until(lambda: False, seconds)

    def ask(
        self, points: np.ndarray, stamp_ns: int, seconds: float = PATIENCE_S, frame: str = "sensor"
    ) -> float | None:
        """Publish a cloud. Returns the milliseconds until its answer, or None if none comes within `seconds`."""
        cloud = MESSAGES.cloud(MESSAGES.header(stamp_ns, frame), with_points(points, DRIVER_LAYOUT))
        data, before = serialize_message(cloud), self._answers
        start = time.perf_counter()
        self.publisher.publish(data)
        return 1e3 * (time.perf_counter() - start) if self.until(lambda: self._answers > before, seconds) else None

    def connect(self, points: np.ndarray) -> None:
        """Send this cloud ten times a second, stamped a millisecond apart from zero, until a node answers."""
        for attempt in range(10 * PATIENCE_S):
            if self.until(self.publisher.get_subscription_count) and self.ask(points, attempt * 10**6, 0.1):
                return
        raise ValueError("the node gave no answer")

    def restart_publisher(self) -> None:
        """Do as a driver that is restarted."""
        self.node.destroy_publisher(self.publisher)
        self.publisher = self.node.create_publisher(PointCloud2, "/points", 5)
        self.until(self.publisher.get_subscription_count)

    def _count(self, _: bytes) -> None:
        self._answers += 1
