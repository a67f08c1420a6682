"""Up and registered clouds in the node's subscriptions. Only the tests of TF need more than ROS 2 from PyPI."""

import time

import numpy as np
import pytest
from helpers import in_frame, posed

pytest.importorskip("rclpy")

from fourd_perception.io.cloud_merger import CloudMerger
from fourd_perception.ros.inputs import Subscriptions
from fourd_perception.ros.outputs import LATCHED
from fourd_perception.ros.parameters import NodeParameters

MOUNT = posed(0.3, 0, 1, (180, 20, 0))
POINTS = np.random.default_rng(0).uniform(-6, 6, (400, 3)).astype("f4")
NO_TF = "ROS 2 from PyPI has no tf2_msgs"


@pytest.fixture
def subscribe(probe):
    """Gives the inputs, and a function that sends them a cloud and returns its frame."""
    opened = []

    def start(**parameters):
        settings, groups = NodeParameters(**parameters), []
        inputs = Subscriptions(probe.node, settings, CloudMerger(settings), groups.append)
        opened.append(inputs)
        publisher = probe.advertise(probe.sensors.points(POINTS, 0), "/points")

        def send(points, stamp_ns, frame):
            publisher.publish(probe.sensors.points(points, stamp_ns, frame))
            return inputs.merge(probe.until(lambda: groups).pop(), time.monotonic())

        return inputs, send

    yield start
    for inputs in opened:
        inputs.close()


def publish_tf(probe, message, topic="/tf", qos=10):
    publisher = probe.advertise(message, topic, qos)
    publisher.publish(message)
    assert publisher.wait_for_all_acked()


def test_extrinsics_alone_give_up(subscribe, tmp_path):
    (tmp_path / "mounts.yaml").write_text("- {parent: base_link, child: lidar, rpy: [180 deg, 20 deg, 0]}")
    _, send = subscribe(extrinsics=str(tmp_path / "mounts.yaml"))
    np.testing.assert_allclose(send(POINTS, 10**9, "lidar").up, MOUNT[2, :3], atol=1e-9)


def test_tf_gives_up_unasked_and_no_cloud_waits_for_it(probe, subscribe):
    pytest.importorskip("tf2_msgs", reason=NO_TF)
    _, send = subscribe(pose_timeout=0)
    assert send(POINTS, 10**9, "lidar").up is None
    slope = posed(rpy=(0, 4, 0))
    publish_tf(probe, probe.sensors.tf("base_link", "lidar", MOUNT), "/tf_static", LATCHED)
    publish_tf(probe, probe.sensors.tf("odom", "base_link", slope, 10**9))
    frame = send(POINTS, 5 * 10**9, "lidar")
    np.testing.assert_allclose(frame.up, (slope @ MOUNT)[2, :3], atol=1e-9)
    assert frame.pose is None


def test_a_cloud_in_odom_is_named_until_tf_lets_it_be_put_back(probe, subscribe):
    pytest.importorskip("tf2_msgs", reason=NO_TF)
    inputs, send = subscribe()
    base = posed(110, 5, 0, (0, 0, 70))
    registered = in_frame(np.linalg.inv(base @ MOUNT), POINTS)
    assert send(registered, 10**9, "odom").header.frame_id == "odom"
    assert "in the fixed frame 'odom'" in inputs.notes[0]
    publish_tf(probe, probe.sensors.tf("base_link", "lidar", MOUNT), "/tf_static", LATCHED)
    publish_tf(probe, probe.sensors.tf("odom", "base_link", base, 2 * 10**9))
    frame = send(registered, 2 * 10**9, "odom")
    assert (frame.header.frame_id, inputs.notes) == ("lidar", [])
    np.testing.assert_allclose(frame.points, POINTS, atol=1e-4)
    np.testing.assert_allclose(frame.pose, base @ MOUNT, atol=1e-9)
