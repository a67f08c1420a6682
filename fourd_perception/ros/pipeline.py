"""A configured node's work: clouds through the Perceiver and out to the publishers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from ..io.assembly import Assembler
from ..io.recording import Frame
from ..perceiver import Perceiver, Segment
from .health import Health
from .outputs import Outputs
from .parameters import NodeParameters


@dataclass
class Counters:
    """They outlive a configuration, so that subscribers never see a number twice."""

    stream_id: int = 0
    segments: int = 0


class Pipeline:
    def __init__(self, node: Node, parameters: NodeParameters, counters: Counters, segments: Publisher) -> None:
        self.assembler = Assembler(parameters)
        axes = None if parameters.axes == "model" else parameters.axes
        self.perceiver = Perceiver.load(parameters.model, parameters.device, axes)
        self.perceiver.stream_id = counters.stream_id
        self.outputs = Outputs(node, self.perceiver, parameters.view_frame, segments)
        self.health = Health()
        self._node, self._counters, self._timeout_ns = node, counters, parameters.input_timeout * 1e9
        self._lock = threading.RLock()
        self._header = Header()
        self._last_used_ns: int | None = None

    def process(self, assemble: Callable[[], Frame], arrived: float) -> None:
        """Runs on the worker's thread, which no cloud may end."""
        try:
            frame = assemble()
            with self._lock:
                result = self.perceiver.take(frame)
                if result.mismatch:
                    self._warn(f"The model does not suit the input: {result.mismatch}")
                else:
                    self._header, self._last_used_ns = frame.header, self._node.get_clock().now().nanoseconds
                self._announce(result.segments)
                self.outputs.publish_result(frame, result)
            self.health.note_result(arrived, result)
        except Exception as error:
            reason = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            self.health.note_rejection(reason)
            self._warn(f"Dropped a cloud: {reason}")
            with self._lock:
                if not isinstance(error, ValueError):  # It may have struck half way through the state's update.
                    self.perceiver.end_stream(reason)
                self._announce(self.perceiver.finished())

    def end_stream(self, cause: str) -> None:
        with self._lock:
            self.perceiver.end_stream(cause)
            self._announce(self.perceiver.finished())
            self._last_used_ns = None

    def end_stream_if_silent(self) -> None:
        if self._lock.acquire(blocking=False):  # If the worker is busy, the input is not silent.
            try:
                last = self._last_used_ns
                if last is not None and abs(self._node.get_clock().now().nanoseconds - last) > self._timeout_ns:
                    self.end_stream("no usable cloud came within input_timeout")
            finally:
                self._lock.release()

    def _announce(self, segments: list[Segment]) -> None:
        for segment in segments:
            self.outputs.publish_segment(self._header, segment, self._counters.segments)
            self._counters.segments += 1
        if self._counters.stream_id != self.perceiver.stream_id:
            self._counters.stream_id = self.perceiver.stream_id
            self.outputs.publish_stream_id()
            self._node.get_logger().info(f"The stream ended: {self.perceiver.last_break}", throttle_duration_sec=2)

    def _warn(self, text: str) -> None:
        self._node.get_logger().warning(text, throttle_duration_sec=2)
