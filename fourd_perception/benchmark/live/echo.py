"""The benchmark's baseline for the transport: a node that sends each cloud straight back."""

import rclpy
from sensor_msgs.msg import PointCloud2

from ...ros.process import ros_session


def echo_node() -> int:
    """Run the node until Ctrl-C."""
    with ros_session() as stop:
        node = rclpy.create_node("fourd_echo")
        publisher = node.create_publisher(PointCloud2, "/fourd_perception/labeled_cloud", 2)
        node.create_subscription(PointCloud2, "/points", lambda cloud: publisher.publish(cloud), 5)
        while not stop.is_set():
            rclpy.spin_once(node, timeout_sec=0.1)
        node.destroy_node()
    return 0
