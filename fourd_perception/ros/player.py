"""Publishes a bag's clouds at their recorded pace, once somebody is listening. It needs no rosbag2."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2

from ..io.bag import CLOUD, Bag, typestore
from .parameters import described, read_parameters

SETTLE_S = 0.5  # The other side of a new match, and other subscribers, need a moment too.


@dataclass(frozen=True)
class PlayerParameters:
    bag: str = described("", "A rosbag2 folder or file")
    topic: str = described("", "The cloud topic in the bag, if it has several")
    rate: float = described(1.0, "Playback speed")


def play_from_parameters(stop: threading.Event) -> int:
    node = Node("bag_player")
    try:
        settings = read_parameters(node, PlayerParameters)
        if not settings.bag or not settings.rate > 0:
            raise ValueError("set `bag` to a bag's path, and `rate` above 0")
        bag = Bag(Path(settings.bag).expanduser())
        count = play(
            node.create_publisher(PointCloud2, "points", 5), bag, bag.cloud_topic(settings.topic), settings.rate, stop
        )
        node.get_logger().info(f"Played {count} clouds")
    except (ValueError, OSError) as error:
        node.get_logger().error(str(error))
        return 1
    finally:
        node.destroy_node()
    return 0


def play(publisher: Publisher, bag: Bag, topic: str, rate: float, stop: threading.Event) -> int:
    while not publisher.get_subscription_count() and not stop.wait(0.05):
        pass
    stop.wait(SETTLE_S)
    count, due, previous_ns = 0, None, 0
    for recorded_ns, cloud in bag.messages(topic):
        data = bytes(typestore().serialize_cdr(cloud, CLOUD))
        # After a stall, carry on at the usual pace: a burst to catch up would only be skipped.
        now = time.monotonic()
        due = now if due is None else max(now, due + (recorded_ns - previous_ns) / 1e9 / rate)
        if stop.wait(due - now):
            break
        publisher.publish(data)
        count, previous_ns = count + 1, recorded_ns
    publisher.wait_for_all_acked(Duration(seconds=1))
    stop.wait(SETTLE_S)
    return count
