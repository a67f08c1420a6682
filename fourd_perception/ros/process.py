"""Entry points, and what every node's process needs: a clean exit on Ctrl-C, and a clear word on a missing import."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from ..allocator import keep_freed_memory
from .tuning import transport_environment


@contextlib.contextmanager
def ros_session() -> Iterator[threading.Event]:
    """Yields an event that SIGINT and SIGTERM set. ROS stays up meanwhile, so that last messages still go out."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    keep_freed_memory()
    os.environ.update(transport_environment())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield stop
    except ModuleNotFoundError as error:
        sys.exit(
            f"{sys.executable} cannot import {error.name}. Build with the Python that has the dependencies: "
            "activate its environment, run `python -m colcon build`, and source install/setup.bash."
        )
    finally:
        rclpy.try_shutdown()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # `ros2 launch` passes a second Ctrl-C on.


def perception_node() -> int:
    with ros_session() as stop:
        from .node import PerceptionNode

        return run_node(PerceptionNode(), stop)


def recorder_node() -> int:
    with ros_session() as stop:
        from .recorder import RecorderNode

        return run_node(RecorderNode(), stop)


def run_node(node: Any, stop: threading.Event) -> int:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        if not node.start():
            return 1
        while not stop.is_set():
            executor.spin_once(0.1)
    finally:
        node.destroy_node()
    return 0


def bag_player() -> int:
    with ros_session() as stop:
        from .player import play_from_parameters

        return play_from_parameters(stop)


if __name__ == "__main__":
    sys.exit(perception_node())
