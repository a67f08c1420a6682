"""An active node's subscriptions: its sensors, their CameraInfo, and poses."""

import functools
import importlib.util
import threading
import time
from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header

from ..io.bag.reader import CAMERA_INFO, CLOUD, ODOMETRY, decode
from ..io.bag.storage import Topic
from ..io.cloud_merger import CloudMerger, restamp
from ..io.images import depth_info_topic
from ..io.poses import NotYetError
from ..io.synchronising import TopicSynchroniser
from ..io.tf_message import Transform
from ..types import Frame
from .parameters import NodeParameters
from .subscription import RANGING, MatchingSubscription
from .synchroniser import approximate_time_matcher
from .tf_reader import TfReader


def check_packages(settings: NodeParameters) -> None:
    """Raise ValueError if a setting needs a ROS package that is not installed."""
    needs = {"fixed_frame": ("tf2_ros", "tf_transformations"), "extra_topics": ("message_filters",)}
    for setting, packages in needs.items():
        for package in packages if getattr(settings, setting) else ():
            if not importlib.util.find_spec(package):
                raise ValueError(f"{setting} needs the ROS package {package}, which is not installed")


class Subscriptions:
    """Subscribes to the sensors and to what places them, and calls `deliver` with each synchronised group."""

    def __init__(
        self, node: Node, settings: NodeParameters, merger: CloudMerger, deliver: Callable[[list], None]
    ) -> None:
        self._node, self._settings, self._merger = node, settings, merger
        self._lock = threading.Lock()  # The executor and the worker both reach the merger's poses.
        self.sensors = [
            MatchingSubscription(
                node, topic, RANGING, functools.partial(self._on_sensor, index), settings.reliability, raw=True
            )
            for index, topic in enumerate(["points", *settings.extras])
        ]
        self.synchroniser = TopicSynchroniser(
            [sensor.topic for sensor in self.sensors], settings.sync_slop, deliver, approximate_time_matcher
        )
        merger.topics = self.synchroniser.topics
        self._others: dict[object, MatchingSubscription] = {}
        if topic := settings.odometry_topic:
            self._others[topic] = MatchingSubscription(node, topic, [ODOMETRY], self._on_odometry, depth=100)
        self._tf_consumers: list[Callable[[list[Transform], bool], None]] = [merger.tree.add_transforms]
        if settings.needs_tf and all(map(importlib.util.find_spec, ("tf2_ros", "tf_transformations"))):
            from .live_transforms import LiveTransforms

            transforms = LiveTransforms(merger.tree)
            self._tf_consumers.append(transforms.add_transforms)
            merger.lookup = transforms.lookup
        self._tf = TfReader(node, self._on_transforms) if importlib.util.find_spec("tf2_msgs") else None

    @property
    def notes(self) -> list[str]:
        """What is wrong with the input, though its clouds are being used."""
        return [*self.synchroniser.notes, *self._merger.notes]

    def merge(self, group: list[Any], arrived: float) -> Frame:
        """A group as a frame, waiting up to `pose_timeout` from when it `arrived` for its pose.

        Call it on the worker's thread, so that the executor is free to receive what is being waited for.
        """
        while True:
            self._read_tf()
            try:
                with self._lock:
                    return self._merger.merge(group)
            except NotYetError:
                if time.monotonic() > arrived + self._settings.pose_timeout:
                    raise
                time.sleep(0.002)

    def match_publishers(self) -> None:
        """Follow the publishers' types and QoS. Call it several times a second: it also empties the queue of TF."""
        self._read_tf()
        for source in [*self.sensors, *self._others.values()]:
            source.match_publishers()
        for index, sensor in enumerate(self.sensors):
            if sensor.kind != CLOUD and index not in self._others:
                topic = depth_info_topic(sensor.topic, index, self._settings.camera_info)
                keep = functools.partial(self._merger.infos.__setitem__, index)
                self._others[index] = MatchingSubscription(self._node, topic, [CAMERA_INFO], keep)

    def close(self) -> None:
        """Unsubscribe from everything."""
        for source in [*self.sensors, *self._others.values()]:
            source.close()
        if self._tf:
            with self._lock:
                self._tf.close()

    def _read_tf(self) -> None:
        if self._tf:
            with self._lock:
                self._tf.drain()

    def _on_transforms(self, transforms: list[Transform], static: bool) -> None:
        for consume in self._tf_consumers:
            consume(transforms, static)

    def _on_odometry(self, message: Any) -> None:
        with self._lock:
            self._merger.odometry.add_message(message)

    def _on_sensor(self, index: int, data: bytes) -> None:
        sensor = self.sensors[index]
        try:
            message = _deserialised(Topic(sensor.topic, sensor.kind, "cdr"), data)
        except ValueError as error:
            self._node.get_logger().warning(f"Dropped a cloud: {error}", throttle_duration_sec=2)
            return
        if self._settings.stamps == "arrival":
            restamp(message, self._node.get_clock().now().nanoseconds)
        self.synchroniser.add(index, message, time.monotonic())


def _deserialised(topic: Topic, data: bytes) -> Any:
    """A cloud or an image whose data is a view of these bytes. rclpy's own deserialiser would copy it three times."""
    message = decode(topic, data)
    # message_filters and our publishers take only rclpy's kind of header.
    stamp = Time(sec=message.header.stamp.sec, nanosec=message.header.stamp.nanosec)
    message.header = Header(stamp=stamp, frame_id=message.header.frame_id)
    return message
