"""A configured node's work: clouds through the Perceiver and out to the publishers."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from ..devices import DeviceError
from ..io.cloud_merger import CloudMerger
from ..perceiver import Perceiver, Segment
from ..types import Frame
from .diagnostics import Health
from .outputs import Publishers
from .parameters import NodeParameters

# The node's own logger gives the device note. With no handler, Python's would print the same again.
logging.getLogger(Perceiver.__module__).addHandler(logging.NullHandler())


@dataclass
class Counters:
    """The numbers of streams and segments. They outlive a configuration, so that subscribers never see one twice."""

    stream_id: int = 0
    segment_ids: Iterator[int] = field(default_factory=itertools.count)


class Pipeline:
    """Owns the model and the publishers. The worker's thread and the executor's both call it, under one lock."""

    def __init__(self, node: Node, parameters: NodeParameters, counters: Counters, segments: Publisher) -> None:
        self.merger = CloudMerger(parameters)
        axes = None if parameters.axes == "model" else parameters.axes
        self.perceiver = Perceiver.load(parameters.model, parameters.device, axes)
        self.perceiver.stream_id = counters.stream_id
        self.outputs = Publishers(node, self.perceiver, parameters.view_frame, segments, counters.segment_ids)
        self.health = Health()
        self._node, self._counters, self._timeout_ns = node, counters, parameters.input_timeout * 1e9
        self._lock = threading.RLock()
        self._header = Header()
        self._last_used_ns: int | None = None
        self._device_note = ""
        self._log_device_note()

    def process(self, merge: Callable[[], Frame], arrived: float) -> None:
        """Answer the frame that `merge` makes. A cloud that raises is dropped and counted, and the node goes on."""
        try:
            frame = merge()
            with self._lock:
                result = self.perceiver.take(frame)
                self._log_device_note()
                if result.mismatch:
                    self._warn(f"The model does not suit the input: {result.mismatch}")
                else:
                    self._header, self._last_used_ns = frame.header, self._node.get_clock().now().nanoseconds
                self._publish_segments(result.segments)
                self.outputs.publish_result(frame, result)
            self.health.note_result(arrived, result)
        except Exception as error:
            reason = str(error) if isinstance(error, ValueError | DeviceError) else f"{type(error).__name__}: {error}"
            self.health.note_rejection(reason)
            if isinstance(error, DeviceError):
                self._fail(f"{reason}. If this lasts, restart the node, or set device to auto or cpu")
            else:
                self._warn(f"Dropped a cloud: {reason}")
            with self._lock:
                if not isinstance(error, ValueError):  # It may have struck half way through the state's update.
                    self.perceiver.end_stream(reason)
                self._publish_segments(self.perceiver.finished())

    def report_failure(self, error: Exception) -> None:
        """Report an error that was raised while a dropped cloud was being dealt with."""
        self._fail(f"Cannot recover from a dropped cloud: {type(error).__name__}: {error}")

    def end_stream(self, cause: str) -> None:
        """Publish the open segment as interrupted, and clear the memory."""
        with self._lock:
            self.perceiver.end_stream(cause)
            self._publish_segments(self.perceiver.finished())
            self._last_used_ns = None

    def end_stream_if_silent(self) -> None:
        """End the stream if no usable cloud has come for `input_timeout`."""
        if self._lock.acquire(blocking=False):  # If the worker is busy, the input is not silent.
            try:
                last = self._last_used_ns
                if last is not None and abs(self._node.get_clock().now().nanoseconds - last) > self._timeout_ns:
                    self.end_stream("no usable cloud came within input_timeout")
            finally:
                self._lock.release()

    def _publish_segments(self, segments: list[Segment]) -> None:
        for segment in segments:
            self.outputs.publish_segment(self._header, segment)
        if self._counters.stream_id != self.perceiver.stream_id:
            self._counters.stream_id = self.perceiver.stream_id
            self.outputs.publish_stream_id()
            self._node.get_logger().info(f"The stream ended: {self.perceiver.last_break}", throttle_duration_sec=2)

    def _log_device_note(self) -> None:
        if self._device_note == self.perceiver.device_note:
            return
        self._device_note = self.perceiver.device_note
        if self.perceiver.gpu_broken:
            self._node.get_logger().warning(self._device_note)
        else:
            self._node.get_logger().info(self._device_note)

    def _fail(self, failure: str) -> None:
        self.health.note_failure(failure)
        self._node.get_logger().error(failure, throttle_duration_sec=10)

    def _warn(self, text: str) -> None:
        self._node.get_logger().warning(text, throttle_duration_sec=2)
