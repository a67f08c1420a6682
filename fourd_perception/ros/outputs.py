"""The node's publishers. A message is built only if somebody subscribes to it."""

import array
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from fourd_msgs.msg import ActionSegment, ActionState, ClassList
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header, UInt32
from visualization_msgs.msg import Marker, MarkerArray

from ..clock import MAX_SLOW_GAP_NS
from ..io.messages import XYZ, with_points
from ..io.result_messages import ResultMessages
from ..perceiver import Perceiver, Result, Segment
from ..types import Frame
from .subscription import message_class

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A subscriber that asks for the same gets the last segments however late it starts, or however long it stalls.
RECENT_SEGMENTS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FIXED_SIZE_ARRAYS = ("covariance", "k", "r", "p")  # the fields that rclpy keeps as NumPy arrays
TOPICS: dict[str, tuple[Any, Any]] = {
    "labeled_cloud": (PointCloud2, 2), "static_cloud": (PointCloud2, 2), "scene_tokens": (PointCloud2, 2),
    "action": (ActionState, 10), "action_segments": (ActionSegment, RECENT_SEGMENTS), "odometry": (Odometry, 10),
    "markers": (MarkerArray, 2), "classes": (ClassList, LATCHED),
    "stream_id": (UInt32, QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)),
}  # fmt: skip


def make_message(kind: str, /, **fields: Any) -> Any:
    """An rclpy message of this type, as package/msg/Type. Sequences may be NumPy arrays, or `array.array`s to keep."""
    for key, value in fields.items():
        if isinstance(value, np.ndarray) and key not in FIXED_SIZE_ARRAYS:
            # Given anything but an array.array, rclpy checks a sequence one element at a time.
            fields[key] = array.array(value.dtype.char)
            fields[key].frombytes(value.data.cast("B"))
    arrays = {key: value for key, value in fields.items() if isinstance(value, array.array)}
    message = message_class(kind)(**{key: value for key, value in fields.items() if key not in arrays})
    for key, value in arrays.items():
        setattr(message, f"_{key}", value)  # The constructor and the field's setter would each copy it.
    return message


def create_output(node: Node, name: str) -> Publisher:
    """The publisher for one of `TOPICS`."""
    kind, qos = TOPICS[name]
    return node.create_publisher(kind, f"~/{name}", qos)


class Publishers:
    """One configuration's publishers.

    The publisher of the `segments` belongs to the node, so that the segments which it keeps for late subscribers
    outlive a cleanup.
    """

    def __init__(
        self, node: Node, perceiver: Perceiver, view_frame: str, segments: Publisher, segment_ids: Iterator[int]
    ) -> None:
        self._node, self._perceiver, self._view_frame = node, perceiver, view_frame
        self._messages = ResultMessages(make_message, perceiver.description, segment_ids)
        self._publishers = {name: create_output(node, name) for name in TOPICS if name != "action_segments"}
        self._segments = segments
        self._publishers["classes"].publish(self._messages.model_classes())
        self.publish_stream_id()
        self._view: tuple[str, bytes] | None = None
        if view_frame:
            from tf2_msgs.msg import TFMessage

            self._publishers["tf"] = node.create_publisher(TFMessage, "/tf_static", LATCHED)

    def publish_result(self, frame: Frame, result: Result) -> None:
        """Publish one cloud's answers. A cloud that the model does not suit gets only its empty labels and action."""
        header, messages = frame.header, self._messages
        if self._view_frame and header.frame_id and (header.frame_id, self._upright.tobytes()) != self._view:
            self._publish_view_frame(header)
        if result.action:
            self._publish_if_subscribed("action", lambda: messages.action(header, result))
        self._publish_if_subscribed("labeled_cloud", lambda: messages.labelled_cloud(frame, result))
        if result.mismatch:
            return
        self._publish_if_subscribed("static_cloud", lambda: messages.static_cloud(frame, result))
        self._publish_if_subscribed("odometry", lambda: messages.odometry(header, result.pose, result.pose_covariance))
        self._publish_if_subscribed("scene_tokens", lambda: self._tokens(header))
        if result.action:
            self._publish_if_subscribed("markers", lambda: self._caption(header, result))

    def publish_segment(self, header: Header, segment: Segment) -> None:
        """Publish a finished segment, whether or not anybody subscribes yet."""
        self._segments.publish(self._messages.segment(header, segment))

    def publish_stream_id(self) -> None:
        """Publish the number of the current stream."""
        self._publishers["stream_id"].publish(UInt32(data=self._perceiver.stream_id))

    @property
    def _upright(self) -> np.ndarray:
        return self._perceiver.mount.upright

    def close(self) -> None:
        """Give the last segments a second to be delivered, and destroy the publishers."""
        self._segments.wait_for_all_acked(Duration(seconds=1))
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _publish_if_subscribed(self, topic: str, build: Callable[[], Any]) -> None:
        if self._publishers[topic].get_subscription_count():
            self._publishers[topic].publish(build())

    def _tokens(self, header: Header) -> PointCloud2:
        positions, ages = self._perceiver.scene_tokens()
        records = with_points(positions, np.dtype([*XYZ, ("age", "<f4")]))
        records["age"] = ages
        return self._messages.cloud(header, records)

    def _caption(self, header: Header, result: Result) -> MarkerArray:
        """The action's name, floating above the scene."""
        tokens = self._perceiver.scene_tokens()[0] @ self._upright.T
        tokens = tokens if len(tokens) else np.zeros((1, 3))  # The model has no scene memory.
        size = self._perceiver.description.network.radius
        place = np.array([*np.median(tokens[:, :2], 0), np.percentile(tokens[:, 2], 95) + 2 * size])
        marker = Marker(header=header, ns="action", type=Marker.TEXT_VIEW_FACING, text=result.action)
        marker.pose.position = self._messages.geometry("Point", place @ self._upright)
        marker.scale.z, marker.color = size, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        marker.lifetime = Duration(nanoseconds=MAX_SLOW_GAP_NS).to_msg()
        return MarkerArray(markers=[marker])

    def _publish_view_frame(self, header: Header) -> None:
        """Publish an upright child of the cloud's frame, so that one RViz config suits any sensor."""
        link = make_message("geometry_msgs/msg/TransformStamped", header=header, child_frame_id=self._view_frame)
        link.transform.rotation = self._messages.geometry("Quaternion", Rotation.from_matrix(self._upright.T).as_quat())
        self._publishers["tf"].publish(make_message("tf2_msgs/msg/TFMessage", transforms=[link]))
        self._view = header.frame_id, self._upright.tobytes()
