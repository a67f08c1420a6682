"""A configured node's work: clouds through the Perceiver and out to the publishers."""

import threading
from dataclasses import dataclass

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ..io.pointcloud import read_points, stamp_ns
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
    def __init__(self, node: Node, parameters: NodeParameters, counters: Counters) -> None:
        axes = None if parameters.axes == "model" else parameters.axes
        self.perceiver = Perceiver.load(parameters.model, parameters.device, axes)
        self.perceiver.stream_id = counters.stream_id
        self.outputs, self.health = Outputs(node, self.perceiver, parameters.view_frame), Health()
        self._node, self._counters, self._timeout_ns = node, counters, parameters.input_timeout * 1e9
        self._lock = threading.RLock()
        self._header = Header()
        self._last_used_ns: int | None = None

    def process(self, cloud: PointCloud2, arrived: float) -> None:
        """Runs on the worker's thread, which no cloud may end."""
        with self._lock:
            try:
                points = read_points(cloud)
                if cloud.header.frame_id != self._header.frame_id:
                    self.end_stream()
                result = self.perceiver.step(points, stamp_ns(cloud))
                self._header, self._last_used_ns = cloud.header, self._node.get_clock().now().nanoseconds
                self._publish_segments(result.segments)
                self.outputs.publish_result(cloud, points, result)
                self.health.note_result(arrived)
            except ValueError as error:
                self._reject(str(error))
            except Exception as error:
                self._reject(f"{type(error).__name__}: {error}")
                self.end_stream()

    def end_stream(self) -> None:
        with self._lock:
            self._publish_segments(self.perceiver.flush())
            self._last_used_ns = None

    def end_stream_if_silent(self) -> None:
        if self._lock.acquire(blocking=False):  # If the worker is busy, the input is not silent.
            try:
                last = self._last_used_ns
                if last is not None and self._node.get_clock().now().nanoseconds - last > self._timeout_ns:
                    self.end_stream()
            finally:
                self._lock.release()

    def _publish_segments(self, segments: list[Segment]) -> None:
        # Segments that come with a reset belong to the stream before it.
        for segment in segments:
            self.outputs.publish_segment(self._header, segment, self._counters.stream_id, self._counters.segments)
            self._counters.segments += 1
        self._counters.stream_id = self.perceiver.stream_id

    def _reject(self, reason: str) -> None:
        self.health.note_rejection(reason)
        self._node.get_logger().warning(f"Dropped a cloud: {reason}", throttle_duration_sec=2)
