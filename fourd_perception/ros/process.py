"""The nodes' entry points, and what each process needs: a clean exit on Ctrl-C, and an error for a failed import."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from ..system.allocator import keep_freed_messages
from ..system.folders import is_writable, private_folder
from .command_line import quoted_arguments
from .shared_memory import remove_orphaned_segments
from .tuning import transport_environment


@contextlib.contextmanager
def ros_session() -> Iterator[threading.Event]:
    """Yields an event that SIGINT and SIGTERM set. ROS stays up meanwhile, so that last messages still go out."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    keep_freed_messages()
    remove_orphaned_segments()  # First, as the transport depends on how much shared memory is free.
    os.environ.update(transport_environment())
    _init_ros()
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


def _init_ros() -> None:
    if not is_writable(_log_folder()) and (fallback := private_folder()):
        os.environ["ROS_LOG_DIR"] = str(fallback / "log")
    # ROS refuses to start if it cannot open its log file.
    no_log_file = [] if is_writable(_log_folder()) else ["--ros-args", "--disable-external-lib-logs"]
    try:
        with quoted_arguments(sys.argv) as arguments:
            rclpy.init(args=[*arguments, *no_log_file], signal_handler_options=SignalHandlerOptions.NO)
    except ValueError as error:
        sys.exit(f"Cannot start: {error}")


def _log_folder() -> Path:
    """Where ROS will log. It takes `~` from HOME alone."""
    folder = os.environ.get("ROS_LOG_DIR") or f"{os.environ.get('ROS_HOME') or '~/.ros'}/log"
    return Path(os.path.expanduser(folder) if os.environ.get("HOME") else folder)  # noqa: PTH111 (Path's raises)


def perception_node() -> int:
    """Run the perception node until Ctrl-C, and return the exit status."""
    with ros_session() as stop:
        from .node import PerceptionNode

        return run_node(PerceptionNode(), stop)


def recorder_node() -> int:
    """Run the recorder until Ctrl-C, and return the exit status."""
    with ros_session() as stop:
        from .recorder.node import RecorderNode

        return run_node(RecorderNode(), stop)


def run_node(node: Any, stop: threading.Event) -> int:
    """Call the node's `start`, and spin it until `stop` is set. Returns 1 if it could not start."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        if not stop.is_set() and not node.start():  # It may have been stopped during the slow imports.
            return 1
        while not stop.is_set():
            executor.spin_once(0.1)
    finally:
        node.destroy_node()
    return 0


def bag_player() -> int:
    """Run the bag player until the bag ends, and return the exit status."""
    with ros_session() as stop:
        from .replay import play_from_parameters

        return play_from_parameters(stop)


if __name__ == "__main__":
    sys.exit(perception_node())
