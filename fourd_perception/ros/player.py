"""Publishes a bag's input at its recorded pace, once somebody is listening. It needs no rosbag2."""

import contextlib
import importlib.util
import threading
import time

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..io.bag.input import BagInput
from ..io.bag.storage import Topic
from ..io.images import info_topic
from .replay_names import played
from .subscription import message_class

SETTLE_S = 0.5  # The other side of a new match, and other subscribers, need a moment too.


class Player:
    """Plays a bag's input in the node's namespace: the first sensor on `points`, and the rest on `played` topics."""

    def __init__(self, node: Node, source: BagInput, rate: float) -> None:
        self.source, self.rate = source, rate
        self.sent_at: list[float] = []  # when each of the first sensor's messages was published
        names = {topic: played(topic) for topic in [*source.topics, source.odometry] if topic}
        if importlib.util.find_spec("tf2_msgs"):  # ROS 2 from PyPI lacks it, so no node there reads TF.
            names |= {topic: played("tf_static" if topic.endswith("tf_static") else "tf") for topic in source.tf}
        names[source.topics[0]] = node.resolve_topic_name("points")
        names |= {topic: info_topic(names[source.topics[index]]) for index, topic in source.infos.items()}
        self._latched = [topic for topic in names if topic.endswith("tf_static") or topic in source.infos.values()]
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers = {
            topic: node.create_publisher(
                message_class(source.bag.topics[topic]), name, latched if topic in self._latched else 30
            )
            for topic, name in names.items()
        }

    def play(self, stop: threading.Event) -> None:
        """Wait for a subscriber, and then play the bag to its end or until `stop` is set."""
        bag, first = self.source.bag, self._publishers[self.source.topics[0]]
        for name in self._latched:
            for topic, _, data in bag.records([name]):
                self._send(topic, data)
                if name in self.source.infos.values():
                    break
        while not first.get_subscription_count() and not stop.wait(0.05):
            pass
        stop.wait(SETTLE_S)
        due, previous_ns = None, 0
        for topic, recorded_ns, data in bag.records(set(self._publishers) - set(self._latched)):
            # After a stall, carry on at the usual pace: a burst to catch up would only be skipped.
            now = time.monotonic()
            due = now if due is None else max(now - 0.01, due + (recorded_ns - previous_ns) / 1e9 / self.rate)
            if stop.wait(due - now):
                break
            if topic.name == self.source.topics[0]:
                self.sent_at.append(time.monotonic())
            self._send(topic, data)
            previous_ns = recorded_ns
        first.wait_for_all_acked(Duration(seconds=1))
        stop.wait(SETTLE_S)

    def _send(self, topic: Topic, data: bytes) -> None:
        with contextlib.suppress(ValueError):  # It is damaged.
            self._publishers[topic.name].publish(self.source.playable(topic, data))
